// What an operator can do with a queue, a topic or a subscription.
import { post, remove } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { count } from '../lib/format.js';
import { go } from '../lib/route.js';
import { sum } from '../model/flows.js';
import { live } from '../model/live.js';
import { subscriptionPath } from '../model/subscriptions.js';
import { checkbox, textField } from '../parts/fields.js';
import { confirmed, direct } from './perform.js';

export function destinationSteps(kind, d) {
  const path = [kind, d.name];
  const paused = { incoming: d.incoming_paused, outgoing: d.outgoing_paused };
  return {
    pause: pauseStep(path, paused),
    resume: resumeStep(path, paused),
    delete: d.state === 'orphaned' && confirmed('Delete', {
      title: `Delete ${d.name}?`,
      danger: true,
      body: [h('p', 'This cannot be undone.'), discardBox(sum(d.subscriptions ?? [d], (backlog) => backlog.messages))],
      async operation({ force }) {
        await remove(path, { force: Boolean(force) });
        go([kind]);
        return `${d.name} is deleted.`;
      },
    }),
  };
}

const sides = {
  incoming: 'Incoming: refuse sends',
  outgoing: 'Outgoing: store messages, and deliver none',
  forwarding: 'Forwarding: store messages, and send none',
};

// pauseStep and resumeStep take whether each side is paused, by its name in the API.
export function pauseStep(path, paused) {
  const running = Object.keys(paused).filter((side) => !paused[side]);
  return running.length > 0 && confirmed('Pause', {
    title: `Pause ${path[1]}`,
    body: [running.map((side) => checkbox({ name: side, label: sides[side], checked: side === running.at(-1) })), h('p.muted', 'A pause outlives restarts.')],
    async operation(chosen) {
      // To the API, no side means both.
      if (Object.keys(chosen).length === 0) throw new Error('Choose what to pause.');
      await post([...path, 'pause'], chosen);
      return `${path[1]} is paused.`;
    },
  });
}

export function resumeStep(path, paused) {
  return Object.values(paused).includes(true) && direct('Resume', async () => {
    await post([...path, 'resume']);
    return `${path[1]} is resumed.`;
  });
}

// backlogSteps work on what the selector matches, of a queue or of a subscription.
export function backlogSteps(path, { subscription, selector }) {
  const name = subscription ?? path[1];
  const which = selector ? ['The messages that match ', h('code', selector)] : 'All its messages';
  return [
    confirmed(selector ? 'Move matching' : 'Move all', {
      title: `Move messages from ${name}`,
      body: [h('p', which, ' are moved, in order, but for those that a consumer holds.'), destinationField()],
      async operation({ to }) {
        const moved = await post([...path, 'move'], { subscription, selector, to });
        return `Moved ${count(moved.count, 'message')} to ${to}.`;
      },
    }),
    confirmed(selector ? 'Purge matching' : 'Purge all', {
      title: `Purge ${name}?`,
      danger: true,
      body: h('p', which, ' are discarded, but for those that a consumer holds. This cannot be undone.'),
      async operation() {
        const purged = await post([...path, 'purge'], { subscription, selector });
        return `Purged ${count(purged.count, 'message')}.`;
      },
    }),
  ];
}

export function deleteSubscription(s, next) {
  return s.consumers === 0 && confirmed('Delete subscription', {
    title: `Delete the subscription ${s.name}?`,
    danger: true,
    body: h('p', `It holds ${count(s.messages, 'message')} of the topic ${s.topic}. Whatever it holds is discarded, and its subscriber misses what is sent until it subscribes again.`),
    async operation() {
      await remove(subscriptionPath(s));
      if (next) go(next);
      return `${s.name} is deleted.`;
    },
  });
}

export const localEndpoints = () => [
  ...[...live.status.queues, ...live.status.saf].map(({ name }) => `queue:${name}`),
  ...live.status.topics.map(({ name }) => `topic:${name}`),
];

export function destinationField(more) {
  return textField({ name: 'to', label: 'To', placeholder: 'queue:NAME', required: true, suggest: localEndpoints, ...more });
}

// discardBox is the only way to force a delete, so messages that come while the
// dialog is open are not discarded unasked.
const discardBox = (n) => n > 0 && checkbox({ name: 'force', required: true, label: `Discard the ${count(n, 'message')} that it holds` });
