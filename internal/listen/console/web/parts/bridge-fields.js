// The fields of a bridge's form. A form has each field's first text, the config's
// providers, endpoints and defaults, and the mistakes by field.
import { localEndpoints } from '../actions/destinations.js';
import { h } from '../lib/dom.js';
import { redraw } from '../lib/screen.js';
import { textsOf } from '../model/definition.js';
import { field, select, textField, textInput } from './fields.js';

export function keyField(form, { name, label, hint, usual: builtIn, choices }) {
  const usual = textsOf(form.known.defaults)[name] || builtIn;
  const about = { name, label: [label, ' ', label.toLowerCase() !== name && h('code.key', name)], hint, mistake: form.mistakes[name] };
  const value = form.texts[name] ?? '';
  if (!choices) return textField({ ...about, value, placeholder: usual });
  // A stored choice may be spelt another way, such as at-least-once.
  const all = [...new Set([...choices, value])].filter(Boolean).map((choice) => [choice, choice]);
  return field(about, (common) => select(common, [['', `Default (${usual})`], ...all], value));
}

const examples = [
  'queue:', 'topic:', 'amqp://user:password@host/vhost?queue=', 'kafka://host:9092?topic=', 'nats://host:4222?stream=',
  'amqp10://host:5672?queue=', 'stomp://host:61613?queue=', 'ferry://host:7380?queue=',
];

export function endpointField(form, name, label) {
  const providerKey = `${name}.provider`;
  const first = form.texts[providerKey];
  const provider = document.getElementsByName(providerKey)[0]?.value ?? first;
  const providers = [...new Set([...form.known.providers.map((p) => p.name), first])].filter(Boolean);
  const hint = provider
    ? "The endpoint's parameters, such as queue=orders or exchange=X&routing_key=K."
    : 'queue:NAME or topic:NAME on this Ferry, a URL such as kafka://host:9092?topic=T, or an endpoint from the config file.';
  const suggest = () => (provider ? ['queue=', 'topic=', 'exchange=', 'stream=', 'subject='] : [...form.known.endpoints.map((e) => e.name), ...localEndpoints(), ...examples]);
  return field({ name, label, hint, mistake: form.mistakes[name] }, (common) => h('div.joined',
    select({ name: providerKey, hidden: providers.length === 0, 'aria-label': `${label}'s provider`, onchange: redraw },
      [['', 'No provider'], ...providers.map((p) => [p, p])], first),
    textInput({ ...common, class: 'grow', value: form.texts[name] }, suggest)));
}

export function notesField(form) {
  const about = { name: 'notes', label: 'Notes', hint: 'For whoever is woken at night: what it carries, and whom to call.', mistake: form.mistakes.notes };
  return field(about, (common) => h('textarea', { ...common, rows: 2 }, form.texts.notes));
}
