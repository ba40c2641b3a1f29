// The list of bridges, and that of imported destinations.
import { reload } from '../actions/reload.js';
import { h } from '../lib/dom.js';
import { count } from '../lib/format.js';
import { matches, nouns } from '../model/flows.js';
import { live } from '../model/live.js';
import { newFlowTable } from '../parts/flow-table.js';
import { buttons, heading, panel } from '../parts/layout.js';
import { empty } from '../parts/notices.js';
import { newFilter } from '../parts/table.js';

const newBridge = { label: 'New bridge', path: ['new-bridge'], forAdmin: true };

export const noBridges = () => empty('No bridges yet',
  h('p', 'A bridge takes messages from a queue, topic or stream and forwards them to another, exactly once and in order. An admin can create one here, or under ', h('code', 'bridges'), ' in the config file.'),
  buttons([newBridge], newBridge));

const noImported = () => empty('No imported destinations',
  h('p', 'Add one to the config file and reload it. Clients then send to it as to any queue.'),
  h('pre', 'saf:\n  hq-orders:\n    target: ferry://hq:7380?queue=orders'));

export const lists = {
  bridges: { title: 'Bridges', about: 'Each takes from a source and forwards to a target.', steps: [reload, newBridge], none: noBridges },
  saf: { title: 'Imported destinations', about: 'Local names for remote endpoints: a send is stored here, and then forwarded.', steps: [reload], none: noImported },
};

export function flowsPage(kind) {
  const { none, ...top } = lists[kind];
  const filter = newFilter('Filter by name, state or broker');
  const table = newFlowTable();
  return () => {
    const all = live.flows.filter((flow) => flow.kind === kind);
    const words = filter.words();
    return [
      heading({ ...top, primary: all.length > 0 && newBridge }),
      all.length === 0 ? h('div.panel', none()) : panel(count(all.length, nouns[kind]), filter.box(), table(all.filter((flow) => matches(flow, words)))),
    ];
  };
}
