// What an operator can do with a queue, a topic or a subscription.
import { post } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { count } from '../lib/format.js';
import { go } from '../lib/route.js';
import { live } from '../model/live.js';
import { selectorFor } from '../model/selectors.js';
import { subscriptionPath } from '../model/subscriptions.js';
import { checkbox, textField } from '../parts/fields.js';
import { guarded } from './guard.js';
import { confirmed, direct } from './perform.js';
import { tally } from './toast.js';

export function destinationSteps(kind, d) {
  const path = [kind, d.name];
  const paused = { incoming: d.incoming_paused, outgoing: d.outgoing_paused };
  return {
    pause: pauseStep(path, paused),
    resume: resumeStep(path, paused),
    delete: d.state === 'orphaned' && guarded('Delete', {
      title: `Delete ${d.name}?`,
      danger: true,
      body: [h('p', 'This cannot be undone.'), checkbox({ name: 'force', label: 'Force: discard the messages that it holds' })],
      does: 'discard',
      request: ({ force }) => ({ method: 'DELETE', path, params: { force } }),
      done(answer) {
        go([kind]);
        return deleted(d.name, answer);
      },
    }),
  };
}

export function deleted(name, { count: n, uncounted }) {
  const lost = [n > 0 && count(n, 'message'), uncounted && 'any messages that Ferry could not count'].filter(Boolean).join(' and ');
  return `${name} is deleted${lost && `, with ${lost}`}.`;
}

const sides = {
  incoming: 'Incoming: refuse sends',
  outgoing: 'Outgoing: store messages, and deliver none',
  forwarding: 'Forwarding: store messages, and send none',
};

// pauseStep and resumeStep take whether each side is paused, by its name in the API.
export function pauseStep(path, paused) {
  const running = Object.keys(paused).filter((side) => paused[side] === false);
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

// backlogSteps work on one message or on what a selector matches, of a queue or of a subscription.
export function backlogSteps(path, { subscription, message, selector = selectorFor(message) }) {
  const name = subscription ?? path[1];
  const scope = message ? '' : ` ${selector ? 'matching' : 'all'}`;
  const which = selector ? ['The messages that match ', h('code', selector)] : 'All its messages';
  return [
    guarded(`Move${scope}`, {
      title: `Move messages from ${name}`,
      body: [h('p', which, ' are moved, in order. Those that arrive after the count stay.'), destinationField()],
      does: 'move',
      request: ({ to }) => ({ path: [...path, 'move'], params: { subscription, selector, to } }),
      done: (moved, { to }) => tally('Moved', moved.count, 'message', ` to ${to}`),
    }),
    guarded(`Purge${scope}`, {
      title: `Purge ${name}?`,
      danger: true,
      body: h('p', which, ' are discarded. Those that arrive after the count stay. This cannot be undone.'),
      does: 'discard',
      request: () => ({ path: [...path, 'purge'], params: { subscription, selector } }),
      done: (purged) => tally('Purged', purged.count, 'message'),
    }),
  ];
}

// A bridge's subscription goes only with the bridge.
export function deleteSubscription(s, next) {
  return s.consumers === 0 && !s.bridge && guarded('Delete subscription', {
    title: `Delete the subscription ${s.name}?`,
    danger: true,
    body: h('p', `Its subscriber misses what is sent to the topic ${s.topic} until it subscribes again. This cannot be undone.`),
    does: 'discard',
    mayTakeArrivals: true,
    request: () => ({ method: 'DELETE', path: subscriptionPath(s) }),
    done(answer) {
      if (next) go(next);
      return deleted(s.name, answer);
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
