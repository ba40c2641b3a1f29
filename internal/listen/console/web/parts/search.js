// The fields above a list that Ferry filters. They are kept in the URL.
import { h } from '../lib/dom.js';
import { place, remember } from '../lib/route.js';
import { change, submit, valuesOf } from '../lib/screen.js';

// newSearch takes the fields' names. It has what is typed in them, and what was last applied.
export function newSearch(names) {
  const { params } = place();
  const trimmed = (values) => Object.fromEntries(names.map((name) => [name, (values[name] ?? '').trim()]));
  const isApplied = () => names.every((name) => search.typed[name] === search.applied[name]);

  function read({ currentTarget: form }) {
    search.typed = trimmed(valuesOf(form));
    remember(search.typed);
  }

  const search = {
    typed: trimmed(params),
    applied: trimmed(params),
    apply() {
      search.applied = search.typed;
    },
    // applying has steps apply the search first. They work on what is typed, and the list must show the same.
    applying: (steps) => steps.map((step) => ({ ...step, run: change(() => { search.apply(); step.run(); }) })),
    form: (onApply, ...fields) => h('form.toolbar', { oninput: change(read), onsubmit: submit(() => { search.apply(); onApply(); }) },
      fields,
      !isApplied() && h('span.muted', 'Not applied yet'),
      h('button', { class: !isApplied() && 'primary' }, 'Apply')),
  };
  return search;
}
