// A step is something that an operator can do next: {label, path, params} leads to
// a page, and {label, run} operates. Steps that operate are for admins only.
import { operated } from '../model/live.js';
import { ask } from './dialog.js';
import { report, toast } from './toast.js';

async function perform(operation) {
  try {
    report(await operation());
  } catch (failure) {
    toast(failure.message, 'bad');
  }
  await operated();
}

// direct is a step that needs no confirming.
export const direct = (label, operation) => ({ label, run: () => perform(operation) });

// confirmed is a step that asks first.
export const confirmed = (label, question) => ({ label, danger: question.danger, run: () => ask({ verb: label, ...question }) });
