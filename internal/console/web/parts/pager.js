// A list that the API gives a page at a time.
import { getMessages } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { change } from '../lib/screen.js';
import { loader } from '../model/live.js';

export const pageSize = 25;

export function newPager(path) {
  // The "after" of each page but the first, up to the one in view.
  let trail = [];
  let refreshes = 0;
  const load = loader((params) => getMessages(path, params));
  const button = (label, isPossible, action) => h('button', { type: 'button', 'aria-disabled': String(!isPossible), onclick: isPossible ? change(action) : null }, label);
  return {
    // page loads again when its stamp changes.
    page: (params, stamp) => load({ ...params, limit: pageSize, after: trail.at(-1) }, stamp, refreshes),
    rewind() {
      trail = [];
      refreshes++;
    },
    footer: (next) => h('footer',
      h('span.muted', `Page ${trail.length + 1}`),
      h('div.buttons',
        button('Refresh', true, () => refreshes++),
        button('Previous', trail.length > 0, () => trail.pop()),
        button('Next', Boolean(next) && next !== trail.at(-1), () => trail.push(next)))),
  };
}
