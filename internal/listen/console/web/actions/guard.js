// The one way to discard, strand or repeat messages: Ferry's dry run says what a request
// would affect, the operator sees that, and its token holds the request to it.
import { call } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { count } from '../lib/format.js';
import { checkbox } from '../parts/fields.js';
import { ask } from './dialog.js';

// The status of a request that would no longer do what was shown.
export const stale = 412;

const dryRun = (request) => call(request, { dry_run: true });

// guarded is a step that shows its effect first. Besides a dialog's title and body, its question has
//   - request, which gives {method, path, params, body} for the values of the body's fields;
//   - does and noun, as in "This would discard 3 messages";
//   - done, which gives the outcome from the answer and the values;
//   - mayTakeArrivals, for a deletion, which a steady flow of messages would refuse for ever.
export const guarded = (label, question) => ({ label, danger: question.danger, run: () => askFirst({ verb: label, ...question }) });

// guardIfNeeded is for a request with no fields that seldom affects a message. It asks only if it does.
export async function guardIfNeeded(question) {
  const effect = await dryRun(question.request());
  if (effect.count > 0 || effect.uncounted || effect.warnings.length > 0) return askFirst(question);
  return question.done(await call(question.request(), { expect: effect.expect }));
}

function askFirst({ request, does, noun = 'message', done, mayTakeArrivals, ...question }) {
  let offersArrivals = false;
  ask({
    ...question,
    preview: {
      look: (values) => dryRun(request(values)),
      view: (effect) => [
        effect && consequences(effect, does, noun),
        offersArrivals && checkbox({ name: 'arrivals', label: 'Also discard whatever arrives after the count' }),
      ],
    },
    async operation(values, effect) {
      const answer = await call(request(values), { expect: !values.arrivals && effect.expect }).catch((failure) => {
        offersArrivals ||= mayTakeArrivals && failure.status === stale;
        throw failure;
      });
      return done(answer, values);
    },
  });
}

function consequences({ count: n, uncounted, warnings }, does, noun) {
  const counted = n > 0 ? count(n, noun) : `no ${noun}`;
  const which = !uncounted ? counted : `${n > 0 ? `${counted}, and more` : `${noun}s`} that Ferry cannot count`;
  return [
    // "No message" would play down a warning.
    (n > 0 || uncounted || warnings.length === 0) && h('p', h('strong', `This would ${does} ${which}.`)),
    warnings.map((warning) => h('p.notice.warn', warning)),
  ];
}
