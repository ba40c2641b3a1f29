// Reading a bridge's log again from a time.
import { h } from '../lib/dom.js';
import { count } from '../lib/format.js';
import { textField } from '../parts/fields.js';
import { guarded } from './guard.js';

// Only its broker knows how a stream keeps messages, so the dry run has the last word.
const mayBeLog = (source) => /^(kafka|nats):/.test(source) && !/[?&]core=true(&|$)/i.test(source);

export const rewindStep = (flow) => mayBeLog(flow.source) && guarded('Rewind', {
  title: `Rewind ${flow.name}`,
  body: [
    h('p', 'It reads its log again from this time on. The target gets those messages once more, behind the pending ones.'),
    textField({ name: 'to', label: 'Time', required: true, hint: `With its zone. It is now ${new Date().toISOString().replace(/\.\d+/, '')}.` }),
  ],
  does: 'repeat',
  request: ({ to }) => ({ path: [...flow.path, 'rewind'], params: { to: to.trim() } }),
  done: (answer) => (answer.count > 0
    ? `${flow.name} is rewound, and ${count(answer.count, 'message')} will come again.`
    : { text: 'No message will come again.', tone: 'warn' }),
});
