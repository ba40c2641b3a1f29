// The note in the corner that says how an operation went.
import { h, render } from '../lib/dom.js';
import { count } from '../lib/format.js';

const toastTime = 6000;
let toastTimer;

// toast leaves warnings and failures on the screen until they are dismissed.
export function toast(text, tone = 'good') {
  const place = document.getElementById('toasts');
  const dismiss = () => render(place);
  render(place, h('div.toast', { class: tone }, h('span', text), h('button.quiet', { type: 'button', onclick: dismiss }, 'Dismiss')));
  clearTimeout(toastTimer);
  if (tone === 'good' || tone === 'idle') toastTimer = setTimeout(dismiss, toastTime);
}

// An outcome is the words for a success, a list of those and any caveats, or {text, tone}.
export function report(outcome) {
  if (outcome.tone) return toast(outcome.text, outcome.tone);
  const lines = [outcome].flat().filter(Boolean);
  toast(lines.join('\n'), lines.length > 1 ? 'warn' : 'good');
}

// tally is the outcome of work on n things. To have done nothing is no success.
export function tally(done, n, noun, where = '') {
  return n > 0 ? { text: `${done} ${count(n, noun)}${where}.`, tone: 'good' } : { text: `No ${noun} was ${done.toLowerCase()}.`, tone: 'warn' };
}
