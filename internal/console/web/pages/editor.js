// The form that creates or edits a bridge.
import { toast } from '../actions/perform.js';
import { get, send } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { go, href } from '../lib/route.js';
import { redraw, submit } from '../lib/screen.js';
import { keyGroups, mainKeys, placementGroup } from '../model/bridge-keys.js';
import { edited, textsOf } from '../model/definition.js';
import { isAdmin, live, operated } from '../model/live.js';
import { endpointField, keyField, notesField } from '../parts/bridge-fields.js';
import { textField } from '../parts/fields.js';
import { guarantee } from '../parts/guarantee.js';
import { heading, panel } from '../parts/layout.js';
import { empty, loaded, problem } from '../parts/notices.js';

// editorPage edits the bridge called existing, or else creates one. It loads once,
// so that nothing changes under the user's hands.
export function editorPage(existing, params) {
  const home = existing ? ['bridges', existing] : ['bridges'];
  const trail = [['Bridges', ['bridges']], existing && [existing, home]].filter(Boolean);
  let result = {};
  Promise.all([get(['endpoints']), existing ? get([...home, 'definition']) : { definition: { source: params.source, target: params.target } }])
    .then(([known, stored]) => ({ value: stored.defined_in === 'file' ? inFile : newForm(existing, params.name, stored.definition, known, home) }), (failure) => ({ failure }))
    .then((outcome) => {
      result = outcome;
      redraw();
    });
  return () => [
    heading({ title: existing ? `Edit ${existing}` : 'New bridge', trail }),
    isAdmin() ? loaded(result, (view) => view()) : h('div.panel', empty('Only an admin can create or edit a bridge')),
  ];
}

const inFile = () => h('div.panel', empty('The config file defines this bridge', h('p', 'Change it there and reload, or clone it and edit the copy.')));

function newForm(existing, firstName, original, known, home) {
  const form = { texts: textsOf(original), known, mistakes: {} };
  // Outside a cluster, a placement that came with a backup can still be taken out.
  const groups = live.me.cluster || original.placement ? [...keyGroups, placementGroup] : keyGroups;
  // busy is "test" or "save"; failure is one that belongs to no field.
  let busy, failure, check;

  async function run({ name: typed, ...texts }, event) {
    if (busy) return;
    const name = existing ?? typed.trim();
    [busy, failure, check, form.mistakes] = [event.submitter?.value ?? 'save', null, null, {}];
    try {
      const definition = edited(original, texts);
      if (busy === 'test') check = await send('POST', ['bridge-checks'], { name, definition, connect: true });
      else await save(name, definition);
    } catch (caught) {
      failure = place(caught, event.target.elements);
    }
    busy = null;
    redraw();
    reveal(event.target);
  }

  async function save(name, definition) {
    await (existing ? send('PUT', home, { definition }) : send('POST', ['bridges'], { name, definition }));
    await operated();
    toast(`${name} is ${existing ? 'saved' : 'created'}.`);
    go(['bridges', name]);
  }

  // place puts each mistake at its field, and gives what is left.
  function place(caught, elements) {
    const isTaken = caught.status === 409 && !existing;
    const mistakes = isTaken ? [{ key: 'name', problem: caught.message }] : caught.mistakes ?? [];
    const left = mistakes.filter(({ key, problem: text }) => {
      const name = /^(source|target)\./.test(key) ? key.split('.')[0] : key;
      if (!elements.namedItem(name)) return true;
      form.mistakes[name] = [form.mistakes[name], text].filter(Boolean).join('\n');
      return false;
    });
    return (mistakes.length === 0 || left.length > 0) && { message: caught.message, mistakes: left };
  }

  // A test's result is of the form as it was.
  function forgetCheck() {
    if (!check) return;
    check = null;
    redraw();
  }

  const button = (look, value, label, busyLabel) => h('button', { class: look, value, 'aria-disabled': String(Boolean(busy)) }, busy === value ? busyLabel : label);

  return () => h('form.editor', { onsubmit: submit(run), oninput: forgetCheck },
    h('div.panel', h('div.body.stack',
      !existing && textField({ name: 'name', label: 'Name', value: firstName, mistake: form.mistakes.name, hint: 'Letters, digits, dots, dashes and underscores. It cannot be changed later.' }),
      endpointField(form, 'source', 'Source'),
      endpointField(form, 'target', 'Target'),
      h('div.halves', mainKeys.map((key) => keyField(form, key))),
      notesField(form))),
    panel('More settings', h('span.muted', 'An empty one takes defaults.bridges from the config file, or else the value shown.'),
      groups.map(({ title, keys }) => h('details.group', { open: keys.some(({ name }) => form.texts[name]) },
        h('summary', title), h('div.halves', keys.map((key) => keyField(form, key)))))),
    h('div.outcome', { 'aria-live': 'polite' }, problem(failure), check && checkResult(check)),
    h('div.buttons.footing',
      button('primary', 'save', existing ? 'Save' : 'Create bridge', 'Saving…'),
      button(null, 'test', 'Test connection', 'Testing…'),
      h('a.button.quiet', { href: href(home) }, 'Cancel')));
}

function checkResult(check) {
  if (!check.guarantee) return h('p.notice.warn', h('strong', 'The test failed: '), check.problem);
  return h('div.panel', h('div.body.stack', h('p.notice.good', 'Both ends answered. Nothing is saved yet.'), guarantee(check.guarantee)));
}

function reveal(form) {
  const invalid = [...form.querySelectorAll('[aria-invalid]')];
  for (const control of invalid) control.closest('details')?.setAttribute('open', '');
  if (invalid.length > 0) invalid[0].focus();
  else form.querySelector('.outcome').scrollIntoView({ block: 'center' });
}
