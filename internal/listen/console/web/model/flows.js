// A flow is a bridge or an imported destination: the API describes both alike.
import { count, elapsed, seconds } from '../lib/format.js';
import { reworded } from '../lib/wording.js';
import { total } from './figures.js';

export const nouns = { bridges: 'bridge', saf: 'imported destination' };

// Tones, gravest first.
export const tones = ['bad', 'warn', 'idle', 'good'];

// Among warnings, an outage comes before what may be harmless.
const rank = ({ tone, state }) => 2 * tones.indexOf(tone) - Number(state === 'blocked' || state === 'full');

export const byGravity = (a, b) => rank(a) - rank(b) || b.backlog - a.backlog;

const stateTones = {
  'in-doubt': 'bad', failed: 'bad', unavailable: 'bad', damaged: 'bad', blocked: 'warn', orphaned: 'warn', standby: 'warn', full: 'warn',
  congested: 'warn', forwarding: 'good', open: 'good',
};

export const toneOf = (state) => stateTones[state] ?? 'idle';

// A first connect that takes more seconds than this is trouble.
const slowConnect = 10;

export function flowsOf(status) {
  const local = new Map([
    ...status.queues.map((queue) => [`queue:${queue.name}`, queue]),
    ...status.topics.flatMap((topic) => topic.subscriptions.filter((s) => s.bridge).map((s) => [`topic:${topic.name} ${s.bridge}`, s])),
  ]);
  const sourceOf = (s) => local.get(s.source) ?? local.get(`${s.source} ${s.name}`);
  const all = [...status.bridges.map((s) => flowOf('bridges', s, sourceOf(s))), ...status.saf.map((s) => flowOf('saf', s))];
  // Healthy backlogs change with every poll, and must not shuffle the rows.
  return all.sort((a, b) => (a.tone === 'good' && b.tone === 'good' ? 0 : byGravity(a, b)));
}

function flowOf(kind, seen, localSource) {
  // The console shows a whole cluster, so what another member runs is not on standby.
  const s = { ...seen, state: seen.member_state ?? seen.state };
  // A bridge that stands still may have taken nothing, but a local source knows the age of what waits.
  // That age is another reader's concern if a selector leaves some of the messages.
  const behind = s.state !== 'forwarding' && s.source_backlog > 0 && s.source_backlog >= localSource?.messages - localSource?.in_flight ? localSource : null;
  // An imported destination's pending count includes its queue.
  const atSource = kind === 'saf' ? 0 : s.source_backlog;
  const stuck = s.state === 'connecting' && (s.detail === s.last_error || elapsed(s.since) > slowConnect);
  return {
    ...s, kind,
    detail: reworded(s.detail),
    last_error: reworded(s.last_error),
    id: `${kind}/${s.name}`,
    path: [kind, s.name],
    tone: stuck ? 'warn' : toneOf(s.state === 'stopped' && s.doubt ? 'in-doubt' : s.state),
    from: endOf(s.source),
    to: endOf(s.target),
    atSource,
    // These two are for ranking, and leave out what is not known.
    backlog: total([s.pending, atSource]).known,
    oldest: Math.max(seconds(s.oldest_pending_age ?? ''), seconds(behind?.oldest_age ?? '')),
  };
}

// backlogOf counts a message once, however many of the flows wait for it.
export function backlogOf(flows) {
  const atSources = groupBy(flows, (flow) => flow.source).flatMap((readers) => {
    const own = total(readers.map((flow) => flow.atSource && flow.atSource - (flow.source_backlog_shared ?? 0)));
    // The reader that shared messages belong to may not be among these.
    return [Math.max(own.known, ...readers.map((flow) => flow.atSource ?? 0)), own.isPartial ? null : 0];
  });
  return total([...flows.map((flow) => flow.pending), ...atSources]);
}

const products = {
  amqp: 'RabbitMQ', amqps: 'RabbitMQ', nats: 'NATS', kafka: 'Kafka', stomp: 'ActiveMQ', stomps: 'ActiveMQ', ferry: 'Ferry', ferrys: 'Ferry',
};

// endOf splits an endpoint's URL into the system that has it, and its name there.
export function endOf(url) {
  if (/^(queue|topic):/.test(url)) return { system: 'this Ferry', product: 'This Ferry', host: 'queues and topics', name: url, isLocal: true };
  const [, scheme, host, query] = url.match(/^(\w+):\/\/([^/?]*)[^?]*\??(.*)$/) ?? [];
  if (!scheme) return { system: 'an unknown system', product: 'Unknown', host: 'no longer defined', name: url || 'unknown' };
  const params = new URLSearchParams(query);
  const key = ['queue', 'topic', 'exchange', 'stream', 'subject'].find((k) => params.has(k));
  const product = products[scheme] ?? scheme;
  return { system: `${product} at ${host}`, product, host, name: key ? `${key}:${params.get(key)}` : host };
}

// matches wants every word somewhere in the flow's names, state, level, member or notes.
export function matches(flow, words) {
  const text = [flow.name, flow.state, flow.qos, flow.source, flow.target, flow.from.system, flow.to.system, flow.member, flow.notes].join(' ').toLowerCase();
  return words.every((word) => text.includes(word));
}

export function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return [...groups.values()];
}

// countFlows gives words such as "3 bridges and 1 imported destination".
export const countFlows = (flows) => groupBy(flows, (flow) => flow.kind).map((some) => count(some.length, nouns[some[0].kind])).join(' and ');

export const sum = (items, valueOf) => items.reduce((total, item) => total + valueOf(item), 0);
