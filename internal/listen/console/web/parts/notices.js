// Small things that say how matters stand.
import { h } from '../lib/dom.js';
import { capital } from '../lib/format.js';

// badge has a shape and a word as well as a colour.
export const badge = (state, tone) => h('span.badge', { class: tone }, capital(state.replace('-', ' ')));

export function failureText({ message, mistakes = [] }) {
  const lines = mistakes.map(({ file, line, key, problem }) => [file && `${file}:${line}`, key, problem].filter(Boolean).join(': '));
  return lines.join('\n') || message;
}

export const problem = (failure) => failure && h('p.notice.bad', { role: 'alert' }, failureText(failure));

export const empty = (title, ...more) => h('div.empty', h('h3', title), more);

export const notKnown = (what) => h('div.panel', empty(`${what} are unknown`, h('p', 'They show again once the cluster has its database, and a member that answers for them.')));

// loaded draws what a loader gives.
export function loaded({ value, failure }, view) {
  if (failure) return problem(failure);
  return value ? view(value) : h('p.empty', 'Loading…');
}
