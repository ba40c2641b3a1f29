// A list that the API gives a page at a time.
import { getMessages } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { change } from '../lib/screen.js';
import { loader } from '../model/live.js';
import { loaded } from './notices.js';

export const pageSize = 25;

// newPager's field is the one of the answer that has the items.
export function newPager(path, field) {
  // The "after" of each page but the first, up to the one in view.
  let trail = [];
  let refreshes = 0;
  let searched;
  const load = loader(async (params, after) => ({ ...await getMessages(path, { ...params, limit: pageSize, after }), after }));
  const button = (label, isPossible, action) => h('button.repeats', { type: 'button', 'aria-disabled': String(!isPossible), onclick: isPossible ? change(action) : null }, label);

  // page loads again when its stamp changes.
  function page(params, stamp) {
    if (searched !== JSON.stringify(params)) [searched, trail] = [JSON.stringify(params), []];
    const result = load(params, trail.at(-1), stamp, refreshes);
    if (result.loading || trail.length === 0 || result.value?.[field].length !== 0) return result;
    // An emptied later page says nothing of those before it.
    trail.pop();
    return page(params, stamp);
  }

  return {
    page,
    rewind() {
      trail = [];
      refreshes++;
    },
    // list draws a page with rowsOf, or whenEmpty if the whole list is.
    list({ value, failure, loading }, rowsOf, whenEmpty) {
      const items = value?.[field];
      return [
        h('div.rows', { 'aria-busy': String(loading) },
          loaded({ failure, value: (items?.length > 0 || !loading) && items }, () => (items.length > 0 ? rowsOf(items) : whenEmpty))),
        h('footer',
          h('span.muted', `Page ${trail.length + 1}`, loading && items?.length > 0 && ' · Loading…'),
          h('div.buttons',
            button('Refresh', true, () => refreshes++),
            button('Previous', trail.length > 0, () => trail.pop()),
            // While another page loads, the one in view does not know what follows that.
            button('Next', Boolean(value?.next) && value.after === trail.at(-1), () => trail.push(value.next)))),
      ];
    },
  };
}
