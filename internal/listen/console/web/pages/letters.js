// The dead letters.
import { letterSteps } from '../actions/letters.js';
import { h } from '../lib/dom.js';
import { count, size } from '../lib/format.js';
import { live } from '../model/live.js';
import { select, textInput } from '../parts/fields.js';
import { buttons, facts, heading, panel } from '../parts/layout.js';
import { messageRow } from '../parts/message.js';
import { empty, notKnown } from '../parts/notices.js';
import { newPager, pageSize } from '../parts/pager.js';
import { newSearch } from '../parts/search.js';

const advice = {
  refused: 'The target can never take it as things stand. Change the target or its limits, then replay it.',
  unmatched: "It did not match the bridge's selector. Replay it to a queue, or purge it.",
  transform: 'A step or a placeholder could not handle it. Mend that, or give it a default, then replay it.',
  'in-doubt': 'It may or may not have arrived. Look for it at the target: purge it if it is there, and replay it if not.',
  'max-hops': 'It has crossed too many bridges. Look for a loop before you replay it.',
  expired: 'Its time to live ran out. Replay it if it is still of use.',
  unreadable: 'Ferry could not translate a part of it. A replay forwards it as it is.',
  'redelivery-limit': 'Its consumers kept giving it back. Mend them, then replay it.',
  damaged: 'It changed on disk, and its body is what is left of its bytes. Check the disk, and have its sender send it again.',
};

export function lettersPage() {
  const pager = newPager(['dead-letters'], 'dead_letters');
  const search = newSearch(['origin', 'id', 'reason']);

  const toolbar = ({ origin, id, reason }) => search.form(pager.rewind,
    textInput({ name: 'origin', class: 'filter grow', value: origin, 'aria-label': 'Origin', placeholder: 'Origin: a bridge, queue or topic' }),
    textInput({ name: 'id', class: 'grow', value: id, 'aria-label': 'Id', placeholder: 'Id of a message or a letter' }),
    select({ name: 'reason', 'aria-label': 'Reason', onchange: (event) => event.target.form.requestSubmit() },
      [...new Set(['', ...Object.keys(advice), reason])].map((one) => [one, one || 'Any reason']), reason));

  return () => {
    const total = live.status.dead_letters;
    const top = heading({ title: 'Dead letters', about: 'Messages that were set aside. They count against the quota until they are replayed or purged.' });
    if (total.counts_unknown) return [top, notKnown('The dead letters')];
    if (total.messages === 0) return [top, h('div.panel', empty('No dead letters', h('p', 'A message that cannot be delivered shows here with its reason. A target that is full or away never makes one.')))];
    // New letters come last, so they change the list only while it is short.
    const page = pager.page(search.applied, Math.min(total.messages, pageSize + 1));
    // What an id finds has its steps in its row.
    const { id, origin, reason } = search.typed;
    const steps = !id && buttons(search.applying(letterSteps({ origin, reason })));
    return [
      top,
      panel(`${count(total.messages, 'dead letter')}, ${size(total.bytes)}`, steps, toolbar(search.typed),
        pager.list(page, (letters) => letters.map(letterRow), empty('No dead letter matches'))),
    ];
  };
}

function letterRow({ id, reason, detail, origin, at, message }) {
  return messageRow(message, {
    key: id, at,
    lead: [h('span.reason', h('span.tag', reason)), h('span.origin', origin)],
    more: h('div.letter',
      facts([['Why', detail || reason], ['What to do', advice[reason]], ['Letter', h('code', id)]]),
      buttons(letterSteps({ id, origin, reason }))),
  });
}
