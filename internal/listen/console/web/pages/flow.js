// One bridge or imported destination.
import { flowSteps } from '../actions/flows.js';
import { get } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { count, duration, elapsed, number, size, time, until } from '../lib/format.js';
import { href } from '../lib/route.js';
import { reworded } from '../lib/wording.js';
import { flatten, textOf } from '../model/definition.js';
import { backlogOf, nouns } from '../model/flows.js';
import { samplesOf } from '../model/history.js';
import { live, loader } from '../model/live.js';
import { flowTrouble } from '../model/troubles.js';
import { newBrowser } from '../parts/browser.js';
import { charts } from '../parts/charts.js';
import { oldestText, originTag } from '../parts/flow-table.js';
import { guarantee } from '../parts/guarantee.js';
import { facts, heading, link, missing, panel, tile } from '../parts/layout.js';
import { badge, loaded } from '../parts/notices.js';
import { troubleCard } from '../parts/trouble.js';
import { lists } from './flows.js';

export const findFlow = (kind, name) => live.flows.find((flow) => flow.kind === kind && flow.name === name);

export function flowPage(kind, name) {
  const trail = [[lists[kind].title, [kind]]];
  const browser = newBrowser([kind, name]);
  const definition = loader(() => get([kind, name, 'definition']));
  return () => {
    const flow = findFlow(kind, name);
    if (!flow) return missing(`${nouns[kind]} called ${name}`, trail);
    const steps = flowSteps(flow);
    const trouble = flowTrouble(flow);
    return [
      heading({
        title: name, trail, beside: [badge(flow.state, flow.tone), originTag(flow)], about: flow.notes,
        steps: ['start', 'stop', 'drain', 'rewind', 'resume', 'pause', 'move', 'edit', 'clone', 'delete'].map((key) => steps[key]),
      }),
      trouble && h('section.panel', troubleCard({ ...trouble, notes: null })),
      h('div.tiles', charts(samplesOf(flow), backlogOf([flow])), waitingTile(flow)),
      h('div.halves',
        h('div.column',
          panel('State', null, h('div.body', stateFacts(flow))),
          panel('Guarantee', null, h('div.body.stack', guarantee(flow.guarantee)))),
        h('div.column',
          panel('Books', null, h('div.body.books', books(flow))),
          flow.defined_in && panel('Definition', null, h('div.body.stack', loaded(definition(name, flow.since), definitionFacts))))),
      flow.warnings?.length > 0 && panel('Warnings', flow.earlier_warnings > 0 && h('span.muted', `The log has ${count(flow.earlier_warnings, 'earlier one')}.`),
        h('div.body', facts(flow.warnings.toReversed().map(({ at, text, lasting }) => [time(at), [reworded(text), ' ', lasting && h('span.tag', 'still holds')]])))),
      kind === 'saf' && browser(flow.pending),
    ];
  };
}

function waitingTile(flow) {
  return tile('Oldest message', oldestText(flow),
    h('ul.ranking', [
      ['Pending in Ferry', number(flow.pending)],
      flow.kind === 'saf' ? ['Their size', size(flow.pending_bytes)] : ['At the source', number(flow.atSource)],
      ['Next retry', flow.next_retry ? until(flow.next_retry) : '–'],
    ].map(([label, value]) => h('li', h('span.muted', label), value))));
}

function stateFacts(flow) {
  return facts([
    ['Source', flow.source && h('code', flow.source)],
    ['Target', flow.target && h('code', flow.target)],
    ['Member', flow.member && link(['cluster'], flow.member)],
    ['Now', flow.detail],
    ['Since', elapsed(flow.since) > 0 && `${time(flow.since)} (${duration(elapsed(flow.since))})`],
    ['Last error', flow.last_error !== flow.detail && flow.last_error],
    ['Sends', flow.incoming_paused && 'paused'],
    ['Quota', flow.quota_messages > 0 && `${number(flow.quota_messages)} messages, ${size(flow.quota_bytes)}`],
  ]);
}

function books(flow) {
  const letters = number(flow.dead_lettered);
  return facts([
    ['Forwarded', number(flow.forwarded)],
    ['Pending', number(flow.pending)],
    ['Dead-lettered', flow.dead_lettered > 0 ? h('a', { href: href(['dead-letters'], { origin: flow.name }) }, letters) : letters],
    ['Filtered', number(flow.filtered)],
    ['Expired', number(flow.expired)],
    ['Looped', number(flow.looped)],
    ['Unconfirmed', flow.unconfirmed > 0 && number(flow.unconfirmed)],
    ['Received', number(flow.received)],
  ]);
}

function definitionFacts({ defined_in: definedIn, definition }) {
  return [
    h('p.muted', definedIn === 'file' ? 'The config file defines this bridge. Change it there and reload, or clone it.' : 'This bridge was made in the console or by the API, and is kept in the store.'),
    facts(flatten(definition).map(([key, value]) => [key, h('code', textOf(value))])),
  ];
}
