// What an operator can do with a bridge or an imported destination.
import { post } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { go } from '../lib/route.js';
import { nouns } from '../model/flows.js';
import { operated } from '../model/live.js';
import { checkbox, textField } from '../parts/fields.js';
import { deleted, destinationField, pauseStep, resumeStep } from './destinations.js';
import { guarded } from './guard.js';
import { confirmed, direct } from './perform.js';
import { reload } from './reload.js';
import { rewindStep } from './rewind.js';
import { tally } from './toast.js';

// flowSteps has only the steps that fit the flow's state.
export function flowSteps(flow) {
  const isOrphan = flow.state === 'orphaned';
  const [targetKind, ...targetName] = flow.target.split(':');
  return {
    settle: (flow.state === 'in-doubt' || flow.doubt) && { label: 'Review and settle', path: [...flow.path, 'doubt'] },
    retry: ['blocked', 'connecting', 'standby', 'failed'].includes(flow.state) && tell(flow, 'Retry now', 'retry', 'is trying again'),
    target: flow.to.isLocal && { label: `Open ${flow.target}`, path: [`${targetKind}s`, targetName.join(':')] },
    delete: (isOrphan || flow.defined_in === 'console') && deleteStep(flow),
    reload,
    ...(flow.kind === 'bridges' ? bridgeSteps(flow, isOrphan) : importedSteps(flow, isOrphan)),
  };
}

const command = (flow, verb, outcome) => async () => {
  await post([...flow.path, verb]);
  return `${flow.name} ${outcome}.`;
};

const tell = (flow, label, verb, outcome) => direct(label, command(flow, verb, outcome));

function bridgeSteps(flow, isOrphan) {
  const drain = confirmed('Drain', {
    title: `Drain ${flow.name}?`,
    body: h('p', 'It takes no more from its source, forwards what its journal holds, and then stops.'),
    operation: command(flow, 'drain', 'is draining'),
  });
  if (isOrphan) {
    const { name, source, target } = flow;
    return { drain, define: { label: 'Define it again', path: ['new-bridge'], params: { orphan: name, source, target }, forAdmin: true } };
  }
  const runs = flow.state !== 'stopped';
  return {
    start: !runs && tell(flow, 'Start', 'start', 'is started'),
    stop: runs && confirmed('Stop', {
      title: `Stop ${flow.name}?`,
      body: h('p', 'It takes and sends nothing until it is started, even after Ferry restarts. Pending messages stay in its journal.'),
      operation: command(flow, 'stop', 'is stopped'),
    }),
    drain: runs && drain,
    rewind: rewindStep(flow),
    edit: flow.defined_in === 'console' && { label: 'Edit', path: [...flow.path, 'edit'], forAdmin: true },
    clone: guarded('Clone', {
      title: `Clone ${flow.name}`,
      body: textField({ name: 'name', label: 'Name of the copy', value: `${flow.name}-copy`, required: true, hint: 'The copy begins stopped, so that you can edit it first.' }),
      does: 'repeat',
      request: ({ name }) => ({ path: [...flow.path, 'clone'], params: { name: name.trim() } }),
      async done(copy) {
        await operated();
        go(['bridges', copy.name]);
        return `${copy.name} is created, and stopped.`;
      },
    }),
  };
}

function importedSteps(flow, isOrphan) {
  const paused = { incoming: flow.incoming_paused, forwarding: flow.forwarding_paused };
  return {
    pause: !isOrphan && pauseStep(flow.path, paused),
    resume: resumeStep(flow.path, paused),
    move: flow.pending !== 0 && guarded('Move messages', {
      title: `Move the messages of ${flow.name}`,
      body: [
        h('p', 'They go, in order, to another destination of this Ferry, and not to the present target.'),
        destinationField(),
        checkbox({ name: 'force', label: 'Force: also move those that may have reached the target. They may then be in both places.' }),
      ],
      does: 'move',
      request: ({ to, force }) => ({ path: [...flow.path, 'move'], params: { to, force } }),
      done: (moved, { to }) => tally('Moved', moved.count, 'message', ` to ${to}`),
    }),
  };
}

function deleteStep(flow) {
  const isBridge = flow.kind === 'bridges';
  return guarded('Delete', {
    title: `Delete the ${nouns[flow.kind]} ${flow.name}?`,
    danger: true,
    body: [
      h('p', isBridge && 'Its subscription and its bookkeeping on the brokers go with it. ', 'This cannot be undone.'),
      checkbox({ name: 'force', label: ['Force: discard the messages that it holds', isBridge && ', and go ahead even if a broker cannot be reached'] }),
    ],
    does: 'discard',
    mayTakeArrivals: isBridge,
    request: ({ force }) => ({ method: 'DELETE', path: flow.path, params: { force } }),
    done(answer) {
      go([flow.kind]);
      return [deleted(flow.name, answer), ...(answer.left_behind ?? []).map((text) => `Left behind: ${text}`)];
    },
  });
}

export function retryAll(flows) {
  return direct('Retry all now', async () => {
    // One by one, or the poll would wait behind hundreds of requests.
    for (const flow of flows) await post([...flow.path, 'retry']);
    return `All ${flows.length} are trying again.`;
  });
}
