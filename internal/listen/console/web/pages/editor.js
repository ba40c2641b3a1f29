// The form that creates or edits a bridge.
import { guardIfNeeded, stale } from '../actions/guard.js';
import { toast } from '../actions/toast.js';
import { get, send } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { go, href } from '../lib/route.js';
import { change, redraw, submit, valuesOf } from '../lib/screen.js';
import { keyGroups, mainKeys, placementGroup } from '../model/bridge-keys.js';
import { edited, rebased, textsOf } from '../model/definition.js';
import { drafts } from '../model/drafts.js';
import { isAdmin, live, loader, operated } from '../model/live.js';
import { endpointField, keyField, notesField } from '../parts/bridge-fields.js';
import { textField } from '../parts/fields.js';
import { guarantee } from '../parts/guarantee.js';
import { facts, heading, panel } from '../parts/layout.js';
import { empty, loaded, problem } from '../parts/notices.js';

// editorPage edits the bridge called existing, or else creates one. Once it has its form
// it loads no more, so that nothing changes under the user's hands.
export function editorPage(existing, params) {
  const home = existing ? ['bridges', existing] : ['bridges'];
  const trail = [['Bridges', ['bridges']], existing && [existing, home]].filter(Boolean);
  const load = loader(() => Promise.all([get(['endpoints']), existing ? get([...home, 'definition']) : beginning(params)]));
  let form;
  function start([known, stored]) {
    if (stored.defined_in === 'file') return inFile();
    form = newForm(existing, params.orphan ?? '', stored, known, home);
    return form();
  }
  return () => [
    heading({ title: existing ? `Edit ${existing}` : 'New bridge', trail }),
    isAdmin() ? form?.() ?? loaded(load(), start) : h('div.panel', empty('Only an admin can create or edit a bridge')),
  ];
}

// beginning gives an orphan all the keys that it had. Of one that left no record, only the ends are known.
async function beginning({ orphan, source, target }) {
  if (!orphan) return { definition: {} };
  try {
    return { ...await get(['bridges', orphan, 'definition']), notice: 'These are the keys that decided what it forwarded. Ferry has not kept its logins, so add any that it needs.' };
  } catch (failure) {
    if (failure.status !== 404) throw failure;
    return { definition: { source, target }, notice: 'Ferry knows only the ends that it had. Add any selector and logins, or it may forward what it used to leave.' };
  }
}

const inFile = () => h('div.panel', empty('The config file defines this bridge', h('p', 'Change it there and reload, or clone it and edit the copy.')));

function newForm(existing, firstName, latest, known, home) {
  const draftKey = existing ? `edit ${existing}` : `create ${firstName}`;
  // stored is what the texts were edited from. Each edition of the form has new fields.
  const form = { known, edition: 0 };
  const begin = (stored, texts = { name: firstName, ...textsOf(stored.definition) }) => Object.assign(form, { stored, texts, mistakes: {}, edition: form.edition + 1 });
  const draft = drafts.get(draftKey);
  let isRestored = Boolean(draft);
  begin(draft?.stored ?? latest, draft?.texts);
  // Outside a cluster, a placement that came with a backup can still be taken out.
  const groups = live.me.cluster || latest.definition.placement ? [...keyGroups, placementGroup] : keyGroups;
  // busy is "test" or "save"; failure is one that belongs to no field.
  let busy, failure, check;
  // othersChanges are those that came between the form's loading and its saving.
  let othersChanges;
  let turn = 0;

  async function run({ name: typedName, ...texts }, event) {
    if (busy === 'save') return;
    const name = existing ?? typedName.trim();
    const mine = ++turn;
    [busy, failure, check, othersChanges, form.mistakes] = [event.submitter?.value ?? 'save', null, null, null, {}];
    let answer, caught;
    try {
      const definition = edited(form.stored.definition, texts);
      answer = await (busy === 'test' ? send('POST', ['bridge-checks'], { name, definition, connect: true }) : save(name, definition, texts));
    } catch (thrown) {
      caught = thrown;
    }
    if (mine !== turn) return;
    [busy, check, failure] = [null, answer, caught && place(caught, event.target.elements)];
    redraw();
    reveal(document.querySelector('.editor') ?? event.target);
  }

  async function save(name, definition, texts) {
    const { version } = form.stored;
    try {
      const outcome = await guardIfNeeded({
        title: `${existing ? 'Change' : 'Create'} ${name}?`,
        verb: existing ? 'Save' : 'Create bridge',
        does: 'affect',
        request: () => (existing ? { method: 'PUT', path: home, body: { definition, version } } : { path: ['bridges'], body: { name, definition } }),
        async done() {
          drafts.delete(draftKey);
          await operated();
          go(['bridges', name]);
          return `${name} is ${existing ? 'saved' : 'created'}.`;
        },
      });
      if (outcome) toast(outcome);
    } catch (refusal) {
      if (refusal.status !== stale || !existing) throw refusal;
      latest = await get([...home, 'definition']);
      if (latest.version === version) throw refusal;
      const merged = rebased(texts, form.stored.definition, latest.definition);
      othersChanges = merged.changes;
      begin(latest, merged.texts);
      drafts.set(draftKey, { stored: latest, texts: merged.texts });
    }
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

  // A test is of the form as it was, whether or not its answer has come.
  function forgetTest() {
    if (busy === 'test') [busy, turn] = [null, turn + 1];
    check = null;
  }

  function typed(event) {
    drafts.set(draftKey, { stored: form.stored, texts: valuesOf(event.currentTarget) });
    forgetTest();
  }

  function discard() {
    drafts.delete(draftKey);
    forgetTest();
    [isRestored, failure, othersChanges] = [false, null, null];
    begin(latest);
  }

  const button = (look, value, label, busyLabel) => h('button', { class: look, value, 'aria-disabled': String(busy === 'save' || busy === value) }, busy === value ? busyLabel : label);

  return () => h('form.editor', { key: `form ${form.edition}`, onsubmit: submit(run), oninput: change(typed) },
    latest.notice && h('p.notice.idle', latest.notice),
    isRestored && h('div.notice.idle.offer', 'This is what you typed before. It is not saved yet.', h('button', { type: 'button', onclick: change(discard) }, 'Discard it')),
    h('div.panel', h('div.body.stack',
      !existing && textField({ name: 'name', label: 'Name', value: form.texts.name, mistake: form.mistakes.name, hint: 'Letters, digits, dots, dashes and underscores. It cannot be changed later.' }),
      endpointField(form, 'source', 'Source'),
      endpointField(form, 'target', 'Target'),
      h('div.halves', mainKeys.map((key) => keyField(form, key))),
      notesField(form))),
    panel('More settings', h('span.muted', 'An empty one takes the value shown, which is that of defaults.bridges if the config file has one.'),
      groups.map(({ title, keys }) => h('details.group', { open: keys.some(({ name }) => form.texts[name]) },
        h('summary', title), h('div.halves', keys.map((key) => keyField(form, key)))))),
    h('div.outcome', { 'aria-live': 'polite' }, problem(failure), othersChanges && editedMeanwhile(othersChanges), check && checkResult(check)),
    h('div.buttons.footing',
      button('primary', 'save', existing ? 'Save' : 'Create bridge', 'Saving…'),
      button(null, 'test', 'Test connection', 'Testing…'),
      h('a.button.quiet', { href: href(home), onclick: () => { drafts.delete(draftKey); } }, 'Cancel')));
}

function editedMeanwhile(changes) {
  return h('div.panel', h('div.body.stack',
    h('p.notice.warn', { role: 'alert' }, 'Nothing was saved, since someone else has edited this bridge. The form now has their changes and yours. Check it, and save again.'),
    facts(changes.map(({ key, text, isReplaced }) => [key, [text ? h('code', text) : 'taken out', isReplaced && ', which your change replaces']]))));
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
