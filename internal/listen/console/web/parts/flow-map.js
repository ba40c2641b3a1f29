// The picture of what flows where: systems at the sides, and a lane for each flow
// between them. Where there are many, flows between the same two systems share a lane.
import { h } from '../lib/dom.js';
import { count, number, rate } from '../lib/format.js';
import { href } from '../lib/route.js';
import { totalText } from '../model/figures.js';
import { backlogOf, countFlows, groupBy, sum } from '../model/flows.js';
import { rateOf } from '../model/history.js';
import { badge } from './notices.js';

const mostLanes = 8;

export const routeOf = (flow) => `${flow.from.system} → ${flow.to.system}`;

// flowMap takes flows gravest first, so a lane's first flow is its gravest, and no
// trouble is left out for a healthy lane. A click on a shared lane picks its route.
export function flowMap(flows, pick) {
  const all = flows.length > mostLanes ? groupBy(flows, routeOf) : flows.map((flow) => [flow]);
  // Lanes from one system lie together, so that few wires cross.
  const lanes = groupBy(all.slice(0, mostLanes), ([flow]) => flow.from.system).flat();
  const sources = systemsOf(lanes, 'from');
  const targets = systemsOf(lanes, 'to');
  return [
    h('div.map',
      h('ul.systems', { 'aria-label': 'Sources' }, sources.map(systemBox)),
      wires(lanes, sources, 'from'),
      h('ul.lanes', lanes.map((lane) => h('li', { key: lane[0].id }, lane.length > 1 ? sharedLane(lane, pick) : singleLane(lane[0])))),
      wires(lanes, targets, 'to'),
      h('ul.systems', { 'aria-label': 'Targets' }, targets.map(systemBox))),
    all.length > mostLanes && h('p.map-note', `${count(all.length - mostLanes, 'more route')} not drawn. Filter to see them.`),
  ];
}

// systemsOf puts each system near the middle of its lanes.
function systemsOf(lanes, side) {
  const rows = lanes.map(([flow], row) => ({ end: flow[side], row }));
  const middle = (group) => sum(group, ({ row }) => row) / group.length;
  return groupBy(rows, ({ end }) => end.system).sort((a, b) => middle(a) - middle(b)).map(([{ end }]) => end);
}

const systemBox = (end) => h('li', h('div.system', { title: end.system }, h('strong', end.product), h('span.sub', end.host)));

const load = (flows) => `rate ${totalText(rateOf(flows), rate)} · backlog ${totalText(backlogOf(flows))}`;

function singleLane(flow) {
  return h('a.lane', { href: href(flow.path), class: flow.tone },
    h('strong', flow.name), badge(flow.state, flow.tone),
    h('span.sub.wide', `${flow.from.name} → ${flow.to.name}`), h('span.sub.narrow', `${flow.from.product} → ${flow.to.product}`), h('span.sub', load([flow])));
}

function sharedLane(flows, pick) {
  const [gravest] = flows;
  const alike = flows.filter((flow) => flow.state === gravest.state).length;
  return h('button.lane.shared', { type: 'button', class: gravest.tone, onclick: () => pick(routeOf(gravest)) },
    h('strong', countFlows(flows)), badge(`${number(alike)} ${gravest.state}`, gravest.tone),
    h('span.sub.wide', flows.slice(0, 5).map((flow) => flow.name).join(', ')),
    h('span.sub.narrow', `${gravest.from.product} → ${gravest.to.product}`), h('span.sub', load(flows)));
}

// wires needs no measuring: each column spreads its boxes evenly over the same height.
function wires(lanes, systems, side) {
  const height = (i, n) => (100 * (i + 0.5)) / n;
  return h('svg.wires', { viewBox: '0 0 100 100', preserveAspectRatio: 'none', 'aria-hidden': 'true' }, lanes.map(([flow], row) => {
    const ends = [height(systems.findIndex((end) => end.system === flow[side].system), systems.length), height(row, lanes.length)];
    const [left, right] = side === 'from' ? ends : ends.reverse();
    return h('path', { class: wireTone(flow, side), d: `M0,${left}C50,${left} 50,${right} 100,${right}` });
  }));
}

// wireTone marks the side that is at fault.
function wireTone(flow, side) {
  if (flow.tone === 'good') return 'good';
  const faulty = flow.waiting_for === 'source' ? 'from' : 'to';
  return side === faulty && flow.waiting_for !== 'store' ? flow.tone : 'idle';
}
