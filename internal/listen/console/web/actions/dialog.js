// The dialog that asks before an operation.
import { h, render } from '../lib/dom.js';
import { markFocus } from '../lib/focus.js';
import { place } from '../lib/route.js';
import { submit, valuesOf } from '../lib/screen.js';
import { drafts } from '../model/drafts.js';
import { operated } from '../model/live.js';
import { problem } from '../parts/notices.js';
import { report, toast } from './toast.js';

// A preview waits so many milliseconds for the next key.
const typingPause = 300;

// ask runs an operation once it is confirmed, with the values of the body's fields.
// A failure shows in the dialog, which stays open for another try.
//
// A preview has look, which finds what the operation would do with those values, and view,
// which draws that. The operation then gets what was found, and cannot run until it is in view.
export function ask({ title, body, verb, danger, preview, operation }) {
  if (document.querySelector('dialog[open]')) return;
  const dialog = document.body.appendChild(document.createElement('dialog'));
  const draftKey = JSON.stringify([place().path, title]);
  const textInputs = () => [...dialog.querySelectorAll('input[type=text]')];
  let busy, looking, found, failure;
  let looks = 0;

  function end() {
    drafts.delete(draftKey);
    dialog.close();
  }

  async function look(pause = 0) {
    const form = dialog.querySelector('form');
    const turn = ++looks;
    [looking, found, failure] = [form.checkValidity(), null, null];
    draw();
    await new Promise((resolve) => { setTimeout(resolve, pause); });
    if (turn !== looks || !looking || !dialog.open) return;
    const outcome = await preview.look(valuesOf(form)).then((value) => [value, null], (caught) => [null, caught]);
    if (turn !== looks) return;
    [looking, found, failure] = [false, ...outcome];
    draw();
  }

  async function confirm(values) {
    if (busy || looking) return;
    if (preview && !found) return look();
    [busy, failure] = [true, null];
    draw();
    try {
      report(await operation(values, found));
      end();
    } catch (caught) {
      [busy, found, failure] = [false, null, caught];
      if (dialog.open) draw();
      else toast(failure.message, 'bad');
    }
    await operated();
  }

  function typed({ target }) {
    if (target.type === 'text') drafts.set(draftKey, textInputs().map((input) => input.value));
    if (preview && !busy) look(target.type === 'text' ? typingPause : 0);
  }

  function label() {
    if (busy) return 'Working…';
    return preview && failure ? 'Check again' : verb;
  }

  const draw = () => render(dialog, h('form.stack', { onsubmit: submit(confirm), oninput: typed },
    h('h2', { id: 'dialog-title' }, title),
    body,
    preview && h('div.effect.stack', { 'aria-live': 'polite' }, looking && h('p.muted', 'Checking what this affects…'), preview.view(found)),
    problem(failure),
    // Cancel comes first, so that in a dialog with no field it has the focus.
    h('div.buttons.end',
      h('button', { type: 'button', onclick: end }, busy ? 'Close' : 'Cancel'),
      h('button', { class: danger ? 'danger solid' : 'primary', 'aria-disabled': String(Boolean(busy || looking)) }, label()))));

  // The button that opened the dialog may be gone by the time that it closes.
  const refocus = markFocus();
  dialog.setAttribute('aria-labelledby', 'dialog-title');
  dialog.oncancel = end;
  dialog.onclose = () => {
    dialog.remove();
    refocus();
  };
  draw();
  textInputs().forEach((input, i) => { input.value = drafts.get(draftKey)?.[i] ?? input.value; });
  dialog.showModal();
  if (preview) look();
}
