// What the console knows of the instance, kept fresh by polling.
import { forgetToken, get, hasToken } from '../lib/api.js';
import { redraw } from '../lib/screen.js';
import { handDraftsTo } from './drafts.js';
import { flowsOf } from './flows.js';
import { record } from './history.js';

const pollInterval = 2000;

export const live = {
  // me is the answer of whoami, and status that of status.
  me: null,
  status: null,
  // flows are the bridges and the imported destinations.
  flows: [],
  answeredAt: 0,
  // outage says why the latest poll failed.
  outage: '',
  // login is set while a token is needed, with the reason why the last one failed.
  login: null,
  // operations counts what this tab has changed, so that lists know to load again.
  operations: 0,
};

export const isAdmin = () => live.me?.role === 'admin';

let latest = 0;
let timer;

// refresh polls now, and goes on polling. An answer that has been overtaken is dropped.
export async function refresh() {
  const turn = ++latest;
  clearTimeout(timer);
  try {
    // An outage may have been a restart, with other users or another version.
    const me = live.me && !live.outage ? live.me : await get(['whoami']);
    const status = await get(['status']);
    for (const topic of status.topics) topic.subscriptions ??= []; // counts_unknown tells none from unknown
    if (turn !== latest) return;
    handDraftsTo(me.user);
    Object.assign(live, { me, status, flows: flowsOf(status), answeredAt: Date.now(), outage: '', login: null });
    record(live.flows, live.answeredAt);
  } catch (failure) {
    if (turn !== latest) return;
    if (failure.status === 401) return signOut(hasToken() ? 'Ferry does not know this token.' : '');
    if (failure.status === 403 && hasToken()) return signOut(`The console needs the role viewer or admin: ${failure.message}`);
    live.outage = failure.message;
  }
  timer = setTimeout(refresh, pollInterval);
  redraw();
}

export function signOut(problem) {
  latest++;
  clearTimeout(timer);
  forgetToken();
  document.querySelector('dialog')?.close();
  Object.assign(live, { me: null, status: null, flows: [], outage: '', login: { problem } });
  redraw();
  document.getElementById('token').focus();
}

export function operated() {
  live.operations++;
  return refresh();
}

// loader gives a function for a page to call as it draws. That gives {value} or {failure}
// once there is one, and whether it is loading. It loads again when its arguments change,
// after an operation, and after an outage. Meanwhile the last result stands, unless the
// first argument, which says what is wanted, is another.
export function loader(load) {
  let subject, wanted, failedAt;
  let result = {};
  let loading = true;
  return (...args) => {
    const key = JSON.stringify([args, live.operations]);
    if (subject !== JSON.stringify(args[0])) [subject, result, loading] = [JSON.stringify(args[0]), {}, true];
    if (live.outage) wanted = null;
    else if (key !== wanted || (!loading && result.failure?.mayPass && live.answeredAt > failedAt)) {
      [wanted, loading] = [key, true];
      load(...args).then((value) => ({ value }), (failure) => ({ failure })).then((outcome) => {
        if (key !== wanted) return;
        [result, loading, failedAt] = [outcome, false, Date.now()];
        redraw();
      });
    }
    return { ...result, loading };
  };
}
