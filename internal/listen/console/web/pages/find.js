// The search for a message, wherever it waits.
import { get } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { count, duration, seconds, unknown } from '../lib/format.js';
import { href } from '../lib/route.js';
import { loader } from '../model/live.js';
import { selectorOf } from '../model/selectors.js';
import { subscriptionPath } from '../model/subscriptions.js';
import { heading, panel } from '../parts/layout.js';
import { empty, problem } from '../parts/notices.js';
import { newSearch } from '../parts/search.js';
import { newTable, none } from '../parts/table.js';

// The console takes 15 seconds of silence for no answer, and a search may first wait for its turn.
const timeout = '10s';

function placeWords({ kind, name, subscription, part }) {
  const noun = { queue: 'Queue', topic: 'Topic', bridge: 'Bridge', saf: 'Imported', member: 'Member' }[kind];
  const first = noun ? `${noun} ${name}` : `Dead letters${name && ` of ${name}`}`;
  return [first, part && `part ${part}`, subscription && `subscription ${subscription}`].filter(Boolean).join(', ');
}

// hrefOf leads to the page that shows the message itself, where there is one.
function hrefOf({ place: { kind, name, subscription }, letter }, selector) {
  if (letter) return href(['dead-letters'], { id: letter });
  if (kind === 'bridge') return href(['bridges', name]);
  if (subscription) return href(subscriptionPath({ topic: name, name: subscription }), { selector });
  return href([{ queue: 'queues', topic: 'topics', saf: 'saf' }[kind], name], { selector });
}

export function findPage() {
  const search = newSearch(['selector']);
  const load = loader((selector) => get(['find'], { selector, timeout }));
  let searches = 0;
  const matchTable = newTable([
    { label: 'Place', cell: (match) => h('a', { href: hrefOf(match, search.applied.selector) }, placeWords(match.place)) },
    { label: 'Id', cell: ({ id }) => (id ? h('code', id) : none()) },
    { label: 'Age', cell: ({ age }) => (age === null ? unknown : duration(seconds(age))) },
    { label: 'State', cell: ({ state }) => state },
  ], ({ index }) => index);
  const unsearchedTable = newTable([
    { label: 'Place', cell: ({ place }) => placeWords(place) },
    { label: 'Why', cell: ({ why }) => why },
  ], ({ index }) => index);
  const numbered = (rows) => rows.map((row, index) => ({ ...row, index }));

  function answer({ value, failure, loading }, selector) {
    if (!selector) return empty('Find a message', h('p', 'Give its id, or a selector.'));
    if (failure) return problem(failure);
    if (loading) return h('p.empty', 'Searching…');
    const { matches, more, unsearched } = value;
    return [
      more && h('p.notice.warn', `More than ${count(matches.length, 'message')} match. Narrow the selector to see the others.`),
      unsearched.length > 0 && h('p.notice.warn', `This may lack messages: ${count(unsearched.length, 'place')} could not be searched. The command ferry find can search for longer.`),
      matches.length > 0 ? matchTable(numbered(matches))
        : empty(unsearched.length > 0 ? 'No message matches in the places that were searched' : 'No waiting message matches', h('code', selector)),
    ];
  }

  return () => {
    const selector = selectorOf(search.applied.selector);
    const result = selector ? load(selector, searches) : {};
    const unsearched = result.loading ? [] : result.value?.unsearched ?? [];
    return [
      heading({ title: 'Find', about: "Searches queues, subscriptions, bridges' journals, imported destinations and dead letters. It changes nothing." }),
      panel('Messages', null,
        search.form(() => searches++, h('input.filter.grow', {
          type: 'search', name: 'selector', value: search.typed.selector, spellcheck: 'false',
          'aria-label': 'Id or selector', placeholder: "A message's id, or a selector such as region = 'eu'",
        })),
        answer(result, selector)),
      unsearched.length > 0 && panel('Not searched', null, unsearchedTable(numbered(unsearched))),
    ];
  };
}
