// The lists of queues, and of topics with their subscriptions.
import { deleteSubscription } from '../actions/destinations.js';
import { h } from '../lib/dom.js';
import { count, duration, number, seconds, size, unknown } from '../lib/format.js';
import { sum, toneOf, tones } from '../model/flows.js';
import { live } from '../model/live.js';
import { allSubscriptions, isLeftOver, subscriptionPath } from '../model/subscriptions.js';
import { isPaused } from '../model/troubles.js';
import { buttons, heading, link, panel } from '../parts/layout.js';
import { badge, empty } from '../parts/notices.js';
import { newFilter, newTable, none } from '../parts/table.js';

// A graver state, such as full, must not hide a pause.
const statesOf = (d) => [...new Set([d.state, isPaused(d) && 'paused'])].filter(Boolean);

export const stateBadge = (d) => statesOf(d).map((state) => [badge(state, toneOf(state)), ' ']);
const ifKnown = (cell) => (d) => (d.counts_unknown ? unknown : cell(d));
export const oldestOf = ifKnown((b) => (b.messages > 0 ? duration(seconds(b.oldest_age)) : none()));
export const quotaShare = ifKnown((b) => `${Math.floor(100 * Math.max(b.messages / b.quota_messages, b.bytes / b.quota_bytes) || 0)}%`);

export function subscriptionBadge(s) {
  if (s.consumers > 0) return badge('in use', 'good');
  if (s.bridge) return badge('kept for its bridge', 'idle');
  return isLeftOver(s) ? badge('left over', 'warn') : badge('no consumer', 'idle');
}

export const readerOf = (s) => s.bridge && link(['bridges', s.bridge], `Bridge ${s.bridge}`);

const backlogColumns = [
  { label: 'Messages', class: 'number', cell: (b) => number(b.messages) },
  { label: 'Size', class: 'number', cell: (b) => size(b.bytes) },
  { label: 'Of quota', class: 'number', cell: quotaShare },
  { label: 'Oldest', class: 'number', cell: oldestOf },
  { label: 'Consumers', class: 'number', cell: (b) => number(b.consumers) },
];

const firstColumns = (kind) => [
  { label: 'Name', class: 'lead', cell: (d) => link([kind, d.name], d.name) },
  { label: 'State', cell: stateBadge },
];

export const newSubscriptionTable = () => newTable([
  {
    label: 'Name', class: 'lead',
    cell: (s) => [link(subscriptionPath(s), s.name), ' ', !s.durable && h('span.tag', 'not durable'), h('div.sub', `topic:${s.topic}`, s.selector && ` where ${s.selector}`)],
  },
  { label: 'State', cell: subscriptionBadge },
  ...backlogColumns,
  { label: '', class: 'steps', cell: (s) => readerOf(s) || buttons([deleteSubscription(s)]) },
], (s) => JSON.stringify([s.topic, s.name, s.name || s.selector]));

function chosen(all, filter) {
  const gravity = (d) => tones.indexOf(toneOf(d.state));
  return all.filter((d) => filter.passes([d.name, ...statesOf(d)].join(' '))).sort((a, b) => gravity(a) - gravity(b));
}

const noneDeclared = (kind) => h('div.panel', empty(`No ${kind}`,
  h('p', 'Declare one under ', h('code', kind), ' in the config file, or name one as the source or target of a bridge.')));

export function queuesPage() {
  const filter = newFilter('Filter by name or state');
  const table = newTable([...firstColumns('queues'), ...backlogColumns], (queue) => queue.name);
  return () => {
    const { queues } = live.status;
    return [
      heading({ title: 'Queues', about: "The queues of this Ferry's own broker." }),
      queues.length === 0 ? noneDeclared('queues') : panel(count(queues.length, 'queue'), filter.box(), table(chosen(queues, filter))),
    ];
  };
}

export function topicsPage() {
  const filter = newFilter('Filter by name or state');
  const subscriptionFilter = newFilter('Filter by name or topic', 'subscriptions');
  const subscriptionTable = newSubscriptionTable();
  const table = newTable([
    ...firstColumns('topics'),
    { label: 'Subscriptions', class: 'number', cell: ifKnown((topic) => number(topic.subscriptions.length)) },
    { label: 'Messages', class: 'number', cell: ifKnown((topic) => number(sum(topic.subscriptions, (s) => s.messages))) },
  ], (topic) => topic.name);
  return () => {
    const { topics } = live.status;
    const subscriptions = allSubscriptions();
    return [
      heading({ title: 'Topics', about: 'A topic gives each of its subscriptions a copy of every message.' }),
      topics.length === 0 ? noneDeclared('topics') : panel(count(topics.length, 'topic'), filter.box(), table(chosen(topics, filter))),
      subscriptions.length > 0 && panel([topics.some((topic) => topic.counts_unknown) && 'At least ', count(subscriptions.length, 'subscription')], subscriptionFilter.box(),
        subscriptionTable(subscriptions.filter((s) => subscriptionFilter.passes(`${s.name} ${s.topic}`)))),
    ];
  };
}
