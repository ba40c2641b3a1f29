// One queue, topic or subscription.
import { backlogSteps, deleteSubscription, destinationSteps } from '../actions/destinations.js';
import { h } from '../lib/dom.js';
import { number, size } from '../lib/format.js';
import { live } from '../model/live.js';
import { allSubscriptions } from '../model/subscriptions.js';
import { destinationTrouble } from '../model/troubles.js';
import { newBrowser } from '../parts/browser.js';
import { heading, link, missing, panel, tile } from '../parts/layout.js';
import { empty, notKnown } from '../parts/notices.js';
import { troubleCard } from '../parts/trouble.js';
import { newSubscriptionTable, oldestOf, quotaShare, readerOf, stateBadge, subscriptionBadge } from './destinations.js';

export function queuePage(name) {
  const trail = [['Queues', ['queues']]];
  const browser = newBrowser(['queues', name], undefined, backlogSteps);
  return () => {
    const queue = live.status.queues.find((q) => q.name === name);
    // A bridge may have an imported destination as its target queue.
    if (live.status.saf.some((s) => s.name === name)) return heading({ title: name, trail, about: link(['saf', name], 'This is an imported destination.') });
    if (!queue) return missing(`queue called ${name}`, trail);
    return [top('queues', queue, trail), queue.counts_unknown ? notKnown('Its messages') : [backlogTiles(queue), browser(queue.messages)]];
  };
}

export function topicPage(name) {
  const trail = [['Topics', ['topics']]];
  const table = newSubscriptionTable();
  return () => {
    const topic = live.status.topics.find((t) => t.name === name);
    if (!topic) return missing(`topic called ${name}`, trail);
    return [
      top('topics', topic, trail),
      topic.counts_unknown ? notKnown('Its subscriptions') : panel('Subscriptions', null, topic.subscriptions.length > 0
        ? table(topic.subscriptions)
        : empty('No subscriptions', h('p', 'Until there is one, nothing keeps a message that is sent to this topic.'))),
    ];
  };
}

export function subscriptionPage(topic, name) {
  const trail = [['Topics', ['topics']], [topic, ['topics', topic]]];
  const browser = newBrowser(['topics', topic], name, backlogSteps);
  return () => {
    const s = allSubscriptions().find((one) => one.topic === topic && one.name === name);
    if (live.status.topics.find((t) => t.name === topic)?.counts_unknown) return [heading({ title: name, trail }), notKnown('Its messages')];
    if (!s) return missing(`subscription called ${name}`, trail);
    return [
      heading({ title: name, trail, beside: [subscriptionBadge(s), readerOf(s)], about: s.selector && `Takes messages where ${s.selector}`, steps: [deleteSubscription(s, ['topics', topic])] }),
      backlogTiles(s),
      browser(s.messages),
    ];
  };
}

function top(kind, d, trail) {
  const steps = destinationSteps(kind, d);
  const trouble = destinationTrouble(kind, d);
  return [
    heading({ title: d.name, trail, beside: stateBadge(d), steps: [steps.resume, steps.pause, steps.delete] }),
    trouble && h('section.panel', troubleCard({ ...trouble, steps: [] })),
  ];
}

function backlogTiles(b) {
  const rows = (...pairs) => h('ul.ranking', pairs.map(([label, value]) => h('li', h('span.muted', label), value)));
  return h('div.tiles',
    tile('Messages', number(b.messages), rows(['Oldest', oldestOf(b)], ['In flight', number(b.in_flight)], ['Consumers', number(b.consumers)])),
    tile('Quota used', quotaShare(b),
      rows(['Messages', `${number(b.messages)} of ${number(b.quota_messages)}`], ['Size', `${size(b.bytes)} of ${size(b.quota_bytes)}`])),
    tile('Received', number(b.received),
      rows(['Acknowledged', number(b.acknowledged)], ['Expired or failed', number(b.expired + b.failed)], ['Moved or dropped', number(b.moved + b.dropped)])));
}
