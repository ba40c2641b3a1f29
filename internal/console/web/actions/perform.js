// A step is something that an operator can do next: {label, path, params} leads to
// a page, and {label, run} operates. Steps that operate are for admins only.
import { h, render } from '../lib/dom.js';
import { submit } from '../lib/screen.js';
import { operated } from '../model/live.js';
import { problem } from '../parts/notices.js';

const toastTime = 6000;
let toastTimer;

// toast leaves all but plain success on the screen until it is dismissed.
export function toast(text, tone = 'good') {
  const place = document.getElementById('toasts');
  const dismiss = () => render(place);
  render(place, h('div.toast', { class: tone }, h('span', text), h('button.quiet', { type: 'button', onclick: dismiss }, 'Dismiss')));
  clearTimeout(toastTimer);
  if (tone === 'good') toastTimer = setTimeout(dismiss, toastTime);
}

// An operation gives the words for its success, or a list of those and any caveats.
function report(outcome) {
  const lines = [outcome].flat().filter(Boolean);
  toast(lines.join('\n'), lines.length > 1 ? 'warn' : 'good');
}

async function perform(operation) {
  try {
    report(await operation());
  } catch (failure) {
    toast(failure.message, 'bad');
  }
  await operated();
}

// ask runs an operation once it is confirmed, with the values of the body's fields.
// A failure shows in the dialog, which stays open for another try.
export function ask({ title, body, verb, danger, operation }) {
  const dialog = document.body.appendChild(document.createElement('dialog'));
  let busy = false;
  let failure;

  async function confirm(values) {
    if (busy) return;
    [busy, failure] = [true, null];
    draw();
    try {
      report(await operation(values));
      dialog.close();
    } catch (caught) {
      [busy, failure] = [false, caught];
      if (dialog.open) draw();
      else toast(failure.message, 'bad');
    }
    await operated();
  }

  const draw = () => render(dialog, h('form.stack', { onsubmit: submit(confirm) },
    h('h2', { id: 'dialog-title' }, title),
    body,
    problem(failure),
    // Cancel comes first, so that in a dialog with no field it has the focus.
    h('div.buttons.end',
      h('button', { type: 'button', onclick: () => dialog.close() }, busy ? 'Close' : 'Cancel'),
      h('button', { class: danger ? 'danger solid' : 'primary', 'aria-disabled': String(busy) }, busy ? 'Working…' : verb))));

  dialog.setAttribute('aria-labelledby', 'dialog-title');
  dialog.onclose = () => dialog.remove();
  draw();
  dialog.showModal();
}

// direct is a step that needs no confirming.
export const direct = (label, operation) => ({ label, run: () => perform(operation) });

// confirmed is a step that asks first.
export const confirmed = (label, question) => ({ label, danger: question.danger, run: () => ask({ verb: label, ...question }) });
