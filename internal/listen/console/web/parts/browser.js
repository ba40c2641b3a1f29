// The messages of a queue, a subscription or an imported destination.
import { h } from '../lib/dom.js';
import { selectorOf } from '../model/selectors.js';
import { buttons, panel } from './layout.js';
import { messageRows } from './message.js';
import { empty } from './notices.js';
import { newPager } from './pager.js';
import { newSearch } from './search.js';

// newBrowser's stepsFor gives what can be done with what a selector matches, or with one message.
export function newBrowser(path, subscription, stepsFor = () => []) {
  const pager = newPager([...path, 'messages'], 'messages');
  const search = newSearch(['selector']);
  const rowSteps = (message) => (message.id && !message.in_flight ? stepsFor(path, { subscription, message }) : []);
  // The list stands still while it is read: it loads again only if it is empty, or empties.
  let stamp;
  let isEmpty = false;

  return (held) => {
    const selector = selectorOf(search.applied.selector);
    if (held === 0 || (isEmpty && !selector) || !stamp) stamp = held;
    const page = pager.page({ subscription, selector }, stamp);
    isEmpty = !page.loading && page.value?.messages.length === 0;
    return panel('Messages', held > 0 && buttons(search.applying(stepsFor(path, { subscription, selector: selectorOf(search.typed.selector) }))),
      search.form(pager.rewind, h('input.filter.grow', {
        type: 'search', name: 'selector', value: search.typed.selector, spellcheck: 'false',
        'aria-label': 'Id or selector', placeholder: "A message's id, or a selector such as region = 'eu'",
      })),
      pager.list(page, (messages) => messageRows(messages, rowSteps),
        selector ? empty('No message matches', h('code', selector)) : empty('No messages are waiting')));
  };
}
