import { live } from './live.js';

// isLeftOver is true of a subscription that a bridge of this instance made, if no
// bridge reads it any more.
export function isLeftOver(subscription) {
  const prefix = `ferry.${live.me.instance}.`;
  const owns = (bridge) => prefix + bridge.name === subscription.name && bridge.source === `topic:${subscription.topic}`;
  return subscription.consumers === 0 && !subscription.bridge && subscription.name.startsWith(prefix) && !live.status.bridges.some(owns);
}

export const allSubscriptions = () => live.status.topics.flatMap((topic) => topic.subscriptions);

export const subscriptionPath = (subscription) => ['topics', subscription.topic, 'subscriptions', subscription.name];
