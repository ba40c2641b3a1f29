import { h } from '../lib/dom.js';
import { duration, number, rate, unknown, until } from '../lib/format.js';
import { totalText } from '../model/figures.js';
import { backlogOf } from '../model/flows.js';
import { rateOf } from '../model/history.js';
import { link } from './layout.js';
import { badge } from './notices.js';
import { newTable, none } from './table.js';

// originTag says where a flow is defined, unless that is the console.
export function originTag(flow) {
  if (flow.kind === 'saf') return h('span.tag', { title: 'An imported destination, defined in the config file' }, 'imported');
  return flow.defined_in === 'file' && h('span.tag', { title: 'Defined in the config file' }, 'config file');
}

export function oldestText(flow) {
  if (flow.oldest > 0) return duration(flow.oldest);
  return flow.books_unknown ? unknown : none();
}

export const newFlowTable = () => newTable([
  {
    label: 'Name', class: 'lead',
    cell: (f) => [link(f.path, f.name), ' ', originTag(f), ' ', f.member && h('span.tag', { title: 'The member that holds it' }, `on ${f.member}`),
      h('div.sub', { title: `${f.source} → ${f.target}` }, `${f.from.name} → ${f.to.name}`)],
  },
  { label: 'State', cell: (f) => badge(f.state, f.tone) },
  { label: 'Guarantee', class: 'tight', cell: (f) => (f.guarantee.take.means ? f.qos : none()) },
  { label: 'Rate', class: 'number', cell: (f) => totalText(rateOf([f]), (n) => (n > 0 ? rate(n) : none())) },
  { label: 'Forwarded', class: 'number', cell: (f) => number(f.forwarded) },
  { label: 'Backlog', class: 'number', cell: (f) => totalText(backlogOf([f])) },
  { label: 'Oldest', class: 'number', cell: oldestText },
  { label: 'Next retry', class: 'number', cell: (f) => (f.next_retry ? until(f.next_retry) : none()) },
], (flow) => flow.id);
