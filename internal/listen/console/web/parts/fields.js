// Form fields. A value is only the first one: what the user types stays.
import { h } from '../lib/dom.js';

// More than this would slow each refresh, and help nobody.
const mostSuggestions = 500;

// field ties a label, a hint and a mistake to the control that it makes.
export function field({ name, label, hint, mistake }, control) {
  const id = `field-${name}`;
  return h('div.field', { key: name },
    h('label', { for: id }, label),
    control({ id, name, 'aria-invalid': mistake && 'true', 'aria-describedby': `${id}-help` }),
    h('div.help', { id: `${id}-help` }, mistake && h('p.mistake', mistake), hint && h('p', hint)));
}

// textField's suggest gives the texts to offer.
export function textField({ value, placeholder, required, suggest, ...about }) {
  return field(about, (common) => textInput({ ...common, value, placeholder, required }, suggest));
}

export function textInput(attributes, suggest) {
  const list = suggest && `${attributes.id}-list`;
  return [
    h('input', { type: 'text', autocomplete: 'off', autocapitalize: 'off', spellcheck: 'false', list, ...attributes }),
    suggest && h('datalist', { id: list }, suggest().slice(0, mostSuggestions).map((value) => h('option', { value }))),
  ];
}

// select takes its choices as pairs of value and label.
export function select(attributes, choices, chosen) {
  return h('select', attributes, choices.map(([value, label]) => h('option', { value, selected: value === chosen }, label)));
}

export function checkbox({ name, label, checked, required }) {
  return h('label.check', h('input', { type: 'checkbox', name, value: 'true', checked, required }), h('span', label));
}
