// A message: one line that opens to show all of it.
import { h } from '../lib/dom.js';
import { capital, number, time } from '../lib/format.js';
import { buttons, facts } from './layout.js';

// Longer texts are cut on the page, and whole in the download.
const mostShown = 20000;
const previewLength = 200;

const cut = (text) => (text.length > mostShown ? `${text.slice(0, mostShown)}… (${number(text.length - mostShown)} more characters in the download)` : text);

// messageRow's lead stands before the body in the line, its more above the fields,
// and its steps below them.
export function messageRow(message, { key, lead, at = message.timestamp, more, steps = [] }) {
  const { body, body_base64: base64, properties = {}, ...fields } = message;
  const pairs = (values, label) => Object.entries(values).map(([name, value]) => [label(name), cut(typeof value === 'string' ? value || '""' : JSON.stringify(value))]);
  return h('details.message', { key },
    h('summary',
      lead,
      body ? h('code.preview', body.slice(0, previewLength)) : h('span.preview.muted', base64 ? 'Binary body' : 'No body'),
      message.in_flight && h('span.tag', 'in flight'),
      !lead && message.id && h('span.sub.id', message.id.slice(0, previewLength)),
      at && h('time.sub', time(at))),
    h('div.stack',
      more,
      (body || base64) && h('div', h('h4', body ? 'Body' : 'Body, in base64'), h('pre', { tabindex: 0 }, cut(body || base64))),
      h('div.halves',
        h('div', h('h4', 'Fields'), facts(pairs(fields, (name) => capital(name.replaceAll('_', ' '))))),
        Object.keys(properties).length > 0 && h('div', h('h4', 'Properties'), facts(pairs(properties, String).slice(0, 200)))),
      h('div.buttons', h('button', { type: 'button', onclick: () => download(message) }, 'Download as JSON'), buttons(steps))));
}

// download gives a line that "ferry send --json" takes.
function download(message) {
  const url = URL.createObjectURL(new Blob([JSON.stringify(message), '\n'], { type: 'application/json' }));
  Object.assign(document.createElement('a'), { href: url, download: 'message.json' }).click();
  URL.revokeObjectURL(url);
}

// messageRows keeps an open row with its message, even where ids repeat.
export function messageRows(messages, stepsOf = () => []) {
  const seen = new Map();
  return messages.map((message) => {
    seen.set(message.id, (seen.get(message.id) ?? 0) + 1);
    return messageRow(message, { key: `${seen.get(message.id)} ${message.id}`, steps: stepsOf(message) });
  });
}
