// The messages of a queue, a subscription or an imported destination.
import { h } from '../lib/dom.js';
import { submit } from '../lib/screen.js';
import { buttons, panel } from './layout.js';
import { messageRows } from './message.js';
import { empty, loaded } from './notices.js';
import { newPager } from './pager.js';

// newBrowser's stepsFor gives what can be done with the messages of a selection.
export function newBrowser(path, subscription, stepsFor = () => []) {
  const pager = newPager([...path, 'messages']);
  let selector = '';

  function select(values) {
    selector = values.selector.trim();
    pager.rewind();
  }

  // The list stands still while it is read: it loads again only if it fills or empties.
  return (held) => {
    const page = pager.page({ subscription, selector }, held > 0);
    return panel('Messages', page.value?.messages.length > 0 && buttons(stepsFor(path, { subscription, selector })),
      h('form.toolbar', { onsubmit: submit(select) },
        h('input.filter.grow', { type: 'search', name: 'selector', 'aria-label': 'Selector', placeholder: "Selector, such as region = 'eu'", spellcheck: 'false' }),
        h('button', 'Apply')),
      loaded(page, ({ messages, next }) => [
        messages.length === 0 && empty(selector ? 'No message matches the selector' : 'No messages are waiting'),
        messageRows(messages),
        pager.footer(next),
      ]));
  };
}
