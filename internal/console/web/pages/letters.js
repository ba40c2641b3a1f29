// The dead letters.
import { letterSteps } from '../actions/letters.js';
import { h } from '../lib/dom.js';
import { count, size } from '../lib/format.js';
import { change, submit } from '../lib/screen.js';
import { live } from '../model/live.js';
import { select, textInput } from '../parts/fields.js';
import { buttons, facts, heading, panel } from '../parts/layout.js';
import { messageRow } from '../parts/message.js';
import { empty, loaded } from '../parts/notices.js';
import { newPager, pageSize } from '../parts/pager.js';

const advice = {
  refused: 'The target can never take it as things stand. Change the target or its limits, then replay it.',
  unmatched: "It did not match the bridge's selector. Replay it to a queue, or purge it.",
  'in-doubt': 'It may or may not have arrived. Look for it at the target: purge it if it is there, and replay it if not.',
  'max-hops': 'It has crossed too many bridges. Look for a loop before you replay it.',
  expired: 'Its time to live ran out. Replay it if it is still of use.',
  unreadable: 'Ferry could not translate a part of it. A replay forwards it as it is.',
  'redelivery-limit': 'Its consumers kept giving it back. Mend them, then replay it.',
  damaged: 'It changed on disk, and its body is what is left of its bytes. Check the disk, and have its sender send it again.',
};

export function lettersPage(params) {
  const pager = newPager(['dead-letters']);
  let filter = { origin: params.origin, reason: params.reason };

  function apply({ origin, reason }) {
    filter = { origin: origin.trim(), reason };
    pager.rewind();
  }

  const toolbar = () => h('form.toolbar', { onsubmit: submit(apply) },
    textInput({ id: 'origin', name: 'origin', class: 'filter grow', value: params.origin, 'aria-label': 'Origin', placeholder: 'Origin: a bridge, queue or topic' }),
    select({ name: 'reason', 'aria-label': 'Reason', onchange: change((event) => event.target.form.requestSubmit()) },
      [['', 'Any reason'], ...Object.keys(advice).map((reason) => [reason, reason])], params.reason ?? ''),
    h('button', 'Apply'));

  return () => {
    const total = live.status.dead_letters;
    const top = heading({ title: 'Dead letters', about: 'Messages that were set aside. They count against the quota until they are replayed or purged.' });
    if (total.messages === 0) return [top, h('div.panel', empty('No dead letters', h('p', 'A message that cannot be delivered shows here with its reason. A target that is full or away never makes one.')))];
    // New letters come last, so they change the list only while it is short.
    const page = pager.page(filter, Math.min(total.messages, pageSize + 1));
    const steps = page.value?.dead_letters.length > 0 && buttons(letterSteps(filter, !filter.reason || filter.reason === 'in-doubt'));
    return [
      top,
      panel(`${count(total.messages, 'dead letter')}, ${size(total.bytes)}`, steps, toolbar(),
        loaded(page, ({ dead_letters: letters, next }) => [letters.length === 0 && empty('No dead letter matches'), letters.map(letterRow), pager.footer(next)])),
    ];
  };
}

function letterRow({ id, reason, detail, origin, at, message }) {
  return messageRow(message, {
    key: id, at,
    lead: [h('span.reason', h('span.tag', reason)), h('span.origin', origin)],
    more: h('div.letter',
      facts([['Why', detail || reason], ['What to do', advice[reason]], ['Letter', h('code', id)]]),
      buttons(letterSteps({ id }, reason === 'in-doubt'))),
  });
}
