// The first page: trouble, then load, then what flows where.
import { h } from '../lib/dom.js';
import { count, duration, number, unknown } from '../lib/format.js';
import { place, remember } from '../lib/route.js';
import { change, redraw } from '../lib/screen.js';
import { backlogOf, groupBy, matches } from '../model/flows.js';
import { totalSamples } from '../model/history.js';
import { live } from '../model/live.js';
import { charts } from '../parts/charts.js';
import { flowMap, routeOf } from '../parts/flow-map.js';
import { newFlowTable } from '../parts/flow-table.js';
import { heading, link, panel, tile } from '../parts/layout.js';
import { newFilter } from '../parts/table.js';
import { troubleCard } from '../parts/trouble.js';
import { noBridges } from './flows.js';

const troublesAtOnce = 5;

export function overviewPage() {
  const filter = newFilter('Filter by name, state or broker');
  const table = newFlowTable();
  let troublesShown = troublesAtOnce;
  let { route } = place().params;

  function pick(picked) {
    route = picked;
    remember({ route });
    redraw();
  }

  function flowsPanel() {
    const words = filter.words();
    const flows = live.flows.filter((flow) => matches(flow, words) && (!route || routeOf(flow) === route));
    return panel('What flows where',
      h('div.buttons', route && h('button', { type: 'button', title: 'Show every route', onclick: () => pick('') }, `${route} ×`), filter.box()),
      flows.length > 0 && flowMap(flows, pick),
      table(flows));
  }

  return (troubles) => [
    heading({ title: verdict(troubles), about: census() }),
    troubles.length > 0 && h('section.panel', { 'aria-label': 'Trouble' },
      troubles.slice(0, troublesShown).map(troubleCard),
      troubles.length > troublesShown && h('footer',
        h('span.muted', `${troublesShown} of ${number(troubles.length)}, the gravest first`),
        h('button', { type: 'button', onclick: change(() => { troublesShown += 10 * troublesAtOnce; }) }, 'Show more'))),
    live.flows.length === 0 ? h('div.panel', noBridges()) : [h('div.tiles', charts(totalSamples(), backlogOf(live.flows)), oldestTile()), flowsPanel()],
  ];
}

function verdict(troubles) {
  if (troubles.length > 0) return `${count(troubles.length, 'thing')} ${troubles.length === 1 ? 'needs' : 'need'} attention`;
  // Old news must not pass for good news.
  return live.outage ? 'Nothing needed attention when Ferry last answered' : 'Nothing needs attention';
}

const census = () => groupBy(live.flows, (flow) => flow.state).map((alike) => `${number(alike.length)} ${alike[0].state.replace('-', ' ')}`).join(' · ');

function oldestTile() {
  const waiting = live.flows.filter((flow) => flow.oldest >= 1).sort((a, b) => b.oldest - a.oldest).slice(0, 3);
  const isPartial = live.flows.some((flow) => flow.books_unknown);
  if (waiting.length === 0 && isPartial) return tile('Oldest message', unknown, h('p.muted', 'Some books cannot be read.'));
  if (waiting.length === 0) return tile('Oldest message', '–', h('p.muted', 'Of those that Ferry has taken, none has waited a second.'));
  return tile('Oldest message', [isPartial && 'at least ', duration(waiting[0].oldest)],
    h('ul.ranking', waiting.map((flow) => h('li', { key: flow.id }, link(flow.path, flow.name), h('span.muted', duration(flow.oldest))))));
}
