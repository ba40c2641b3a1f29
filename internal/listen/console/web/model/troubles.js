// What needs an operator. A trouble has a tone, a title, a backlog, why it is so, advice, and
// the steps that deal with it. Some have flows, of which they speak.
import { flowSteps, retryAll } from '../actions/flows.js';
import { deleteSubscription, destinationSteps } from '../actions/destinations.js';
import { count, duration, seconds } from '../lib/format.js';
import { reworded } from '../lib/wording.js';
import { backlogOf, byGravity, countFlows, groupBy, nouns, sum } from './flows.js';
import { live } from './live.js';
import { allSubscriptions, isLeftOver, subscriptionPath } from './subscriptions.js';

// More flows than this with one cause are one trouble.
const mostAlike = 2;

// A subscription with no consumer is trouble once a message has waited so many seconds.
const neglect = 3600;

export function troubles() {
  const { status, flows } = live;
  const troubled = flows.filter((flow) => diagnose(flow));
  const own = [
    ...groupBy(troubled, causeOf).flatMap((alike) => (alike.length > mostAlike ? sharedTrouble(alike) : alike.map(flowTrouble))),
    ...status.queues.map((queue) => destinationTrouble('queues', queue)),
    ...status.topics.map((topic) => destinationTrouble('topics', topic)),
    ...allSubscriptions().map(subscriptionTrouble),
    deadLetterTrouble(status.dead_letters.messages),
  ].filter(Boolean).sort(byGravity);
  // The cluster's come first, since they may be the cause of the rest.
  return [...clusterTroubles(status), ...own];
}

// clusterTroubles reads the status or the cluster, which tell of them alike.
export function clusterTroubles({ trouble, warnings }) {
  const common = { path: ['cluster'], backlog: 0, steps: [{ label: 'See the cluster', path: ['cluster'] }] };
  return [
    trouble && {
      ...common, id: 'database', tone: 'bad', state: 'no database', subject: 'This member', title: 'cannot use the database', why: trouble,
      advice: 'It acknowledges nothing, and goes on by itself when the database is back. What you see may be out of date.',
    },
    ...(warnings ?? []).map((why, i) => ({ ...common, id: `warning ${i}`, tone: 'warn', state: 'warning', subject: 'The cluster', title: 'needs an operator', why: reworded(why) })),
  ].filter(Boolean);
}

// Each doubt is a decision of its own, and each local queue fills by itself.
function causeOf(flow) {
  const end = { source: flow.from, target: flow.to }[flow.waiting_for];
  return flow.state === 'in-doubt' || flow.doubt ? flow.id : [flow.state, diagnose(flow).problem, end?.system, end?.isLocal && end.name].join(' ');
}

// diagnose names steps by their keys in flowSteps, the best first.
function diagnose(flow) {
  const say = (problem, advice, ...steps) => ({ problem, advice, steps });
  const isBridge = flow.kind === 'bridges';
  const still = isBridge ? 'stopped' : 'paused';
  switch (flow.state) {
    case 'in-doubt':
      return say('waiting for your decision', 'Nothing moves until you choose to send the messages again or to set them aside.', 'settle');
    case 'failed':
      return flow.defined_in === 'console'
        ? say('unable to run', 'Correct its definition, or the broker that the error names.', 'edit')
        : say('unable to run', 'Correct the config file and reload it, or the broker that the error names.', 'reload');
    case 'orphaned':
      return isBridge
        ? say('no longer defined', 'Its messages are safe. Drain it to forward what its journal holds, or define it again to forward all.', 'drain', 'define', 'delete')
        : say('no longer defined', 'Its messages are safe. Put it back in the config file, or move them.', 'move', 'delete');
    case 'standby':
      return say('held by another connection', 'After a broken link this passes by itself. If it lasts, stop the other Ferry that runs it.', 'retry');
    case 'stopped':
      if (flow.doubt) return say(`${still} with a doubt to settle`, 'It must run to take your decision.', 'settle', 'start', 'resume');
      if (flow.backlog > 0) return say(`${still} with messages waiting`, 'The messages wait until forwarding goes on.', 'start', 'resume');
      return backlogOf([flow]).isPartial && say(`${still}, and messages may be waiting`, 'Ferry cannot count them now. Look at the source, or let it run.', 'start', 'resume');
    case 'blocked':
      if (flow.waiting_for === 'cluster') return say('waiting for the cluster', 'It goes on by itself once a member can run it. The Cluster page says more.');
      if (flow.waiting_for === 'store') return say('waiting for room in the store', 'Free some disk space, purge dead letters, or raise the quota. It then goes on by itself.', 'retry');
      return flow.to.isLocal
        ? say(`blocked by ${flow.to.name}`, 'Check that the target has room and is not paused. Forwarding then goes on by itself.', 'target')
        : say(`blocked by ${flow.to.system}`, 'Check that the target is up, has room and takes the login. Ferry keeps trying, and goes on by itself.', 'retry');
  }
  if (flow.tone === 'warn') {
    const end = flow.waiting_for === 'target' ? flow.to : flow.from;
    return say(`unable to reach ${end.system}`, `Check that the ${flow.waiting_for} is up and takes the login; Ferry keeps trying.`, 'retry');
  }
  return flow.incoming_paused && say('refusing sends', 'An operator has paused it. Senders get an error until it is resumed.', 'resume');
}

export function flowTrouble(flow) {
  const diagnosis = diagnose(flow);
  if (!diagnosis) return null;
  const steps = flowSteps(flow);
  return {
    id: flow.id, tone: flow.tone === 'good' ? 'idle' : flow.tone, state: flow.state, flows: [flow], backlog: flow.backlog,
    subject: flow.name, path: flow.path, title: `is ${diagnosis.problem}`, why: flow.detail, advice: diagnosis.advice, notes: flow.notes,
    steps: diagnosis.steps.map((key) => steps[key]),
  };
}

function sharedTrouble(flows) {
  const [first] = flows;
  const { problem, advice, steps } = diagnose(first);
  return {
    id: causeOf(first), tone: flowTrouble(first).tone, state: first.state, flows, backlog: backlogOf(flows).known,
    subject: countFlows(flows), title: `are ${problem}`, why: `${first.name}: ${first.detail}`, advice,
    steps: [
      steps.includes('retry') && retryAll(flows),
      steps.includes('target') && flowSteps(first).target,
      ...groupBy(flows, (flow) => flow.kind).map(([{ kind }]) => ({ label: `List the ${nouns[kind]}s`, path: [kind], params: { filter: first.state } })),
    ],
  };
}

export function destinationTrouble(kind, d) {
  if (d.state === 'open') return null;
  const path = [kind, d.name];
  const steps = destinationSteps(kind, d);
  const open = { label: kind === 'queues' ? 'Browse' : 'See subscriptions', path };
  const say = (tone, title, advice, ...next) => ({
    id: path.join('/'), tone, state: d.state, subject: `${kind === 'queues' ? 'Queue' : 'Topic'} ${d.name}`, path, title, advice, steps: next,
    backlog: sum(kind === 'queues' ? [d] : d.subscriptions, (held) => held.messages),
    why: kind === 'queues' && `${count(d.messages, 'message')}, ${count(d.consumers, 'consumer')}`,
  });
  const alsoPaused = isPaused(d) ? ` It is also paused. ${pausedSides(d)} until it is resumed.` : '';
  switch (d.state) {
    case 'full':
      return say('warn', 'is full', `It has reached its quota. Check its consumers, move or purge messages, or raise the quota.${alsoPaused}`, open, steps.resume);
    case 'unavailable':
      return { ...say('bad', 'has no member that answers for it', 'Its messages are safe. The Cluster page says more.'), why: '' };
    case 'damaged':
      return say('bad', 'has met damage in the store', 'Stop Ferry, check the disk, and run "ferry store repair".');
    case 'congested':
      return say('warn', 'is filling up', `It is above its high threshold. Check that its consumers keep up.${alsoPaused}`, open, steps.resume);
    case 'orphaned':
      return say('warn', 'has left the config', 'It takes no more sends. Drain it, move its messages, or delete it.', open, steps.delete);
    case 'paused':
      return say('idle', 'is paused', `${pausedSides(d)} until it is resumed.`, steps.resume);
  }
  return null;
}

export const isPaused = (d) => d.incoming_paused || d.outgoing_paused;

function pausedSides(d) {
  if (d.incoming_paused && d.outgoing_paused) return 'It refuses sends and delivers nothing';
  return d.incoming_paused ? 'It refuses sends' : 'It delivers nothing';
}

// A bridge's subscription is the bridge's trouble.
function subscriptionTrouble(s) {
  const leftOver = isLeftOver(s);
  const age = seconds(s.oldest_age);
  return (leftOver || (s.consumers === 0 && !s.bridge && age > neglect)) && {
    id: subscriptionPath(s).join('/'), tone: 'idle', state: leftOver ? 'left over' : 'no consumer', backlog: s.messages,
    subject: `Subscription ${s.name}`, path: subscriptionPath(s), title: leftOver ? 'belongs to no bridge' : `has not been read for ${duration(age)}`,
    why: `${count(s.messages, 'message')} of topic ${s.topic}`,
    advice: 'It keeps a copy of each message sent to the topic. Delete it if nobody will come back for them.',
    steps: [deleteSubscription(s)],
  };
}

function deadLetterTrouble(n) {
  return n > 0 && {
    id: 'dead-letters', tone: 'warn', state: 'set aside', backlog: n, subject: count(n, 'dead letter'), path: ['dead-letters'], title: n === 1 ? 'is waiting' : 'are waiting',
    advice: 'Read why they were set aside, then replay or purge them.', steps: [{ label: 'Inspect', path: ['dead-letters'] }],
  };
}
