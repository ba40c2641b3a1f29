// Tables, and the box that filters them.
import { h } from '../lib/dom.js';
import { number } from '../lib/format.js';
import { place, remember } from '../lib/route.js';
import { change } from '../lib/screen.js';
import { empty } from './notices.js';

// Rows come so many at a time, which keeps a refresh quick however many there are.
const rowsAtOnce = 50;

// newTable gives a function that draws rows. A column has a label, a cell for a
// row, and perhaps a class.
export function newTable(columns, keyOf) {
  let shown = rowsAtOnce;
  return (rows) => (rows.length === 0 ? empty('Nothing matches the filter') : [
    h('table',
      h('thead', h('tr', columns.map((column) => h('th', { scope: 'col', class: column.class }, column.label)))),
      h('tbody', rows.slice(0, shown).map((row) => h('tr', { key: keyOf(row) },
        columns.map((column) => h('td', { class: column.class, 'data-label': column.label }, column.cell(row))))))),
    rows.length > shown && h('footer',
      h('span.muted', `${number(shown)} of ${number(rows.length)}`),
      h('button.repeats', { type: 'button', onclick: change(() => { shown += rowsAtOnce; }) }, 'Show more')),
  ]);
}

// newFilter keeps its text in the URL, as the parameter of this name.
export function newFilter(placeholder, param = 'filter') {
  let text = place().params[param] ?? '';
  const words = () => text.toLowerCase().split(/\s+/).filter(Boolean);
  return {
    words,
    passes: (name) => words().every((word) => name.toLowerCase().includes(word)),
    box: () => h('input.filter', {
      type: 'search', value: text, placeholder, 'aria-label': placeholder, 'aria-keyshortcuts': '/',
      oninput: change((event) => {
        text = event.target.value;
        remember({ [param]: text });
      }),
    }),
  };
}

export const none = () => h('span.muted', '–');
