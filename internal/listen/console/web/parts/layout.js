// The pieces that every page is built from.
import { h } from '../lib/dom.js';
import { href } from '../lib/route.js';
import { isAdmin } from '../model/live.js';
import { empty } from './notices.js';

export const link = (path, ...text) => h('a', { href: href(path) }, text);

// heading's trail has pairs of label and path.
export function heading({ title, trail = [], beside, about, steps = [], primary }) {
  return h('header.heading',
    h('div',
      trail.length > 0 && h('nav.trail', { 'aria-label': 'Breadcrumb' }, trail.map(([label, path]) => link(path, label))),
      h('div.title', h('h1', title), beside),
      about && h('p.muted', about)),
    buttons(steps, primary));
}

// buttons leaves out steps that are absent, and those that the user may not take.
export function buttons(steps, primary) {
  const allowed = steps.filter((step) => step && (isAdmin() || !(step.run || step.forAdmin)));
  return allowed.length > 0 && h('div.buttons', allowed.map((step) => {
    const look = { key: step.label, class: step.danger ? 'danger' : step === primary && 'primary' };
    return step.run
      ? h('button', { ...look, type: 'button', onclick: step.run }, step.label)
      : h('a.button', { ...look, href: href(step.path, step.params) }, step.label);
  }));
}

export function panel(title, tools, ...body) {
  return h('section.panel', h('header', h('h2', title), tools), body);
}

// facts takes pairs of term and value, and leaves out those with no value.
export function facts(pairs) {
  return h('dl.facts', pairs.map(([term, value]) => (value || value === 0) && h('div', h('dt', term), h('dd', value))));
}

export const tile = (label, value, ...more) => h('div.tile', h('h2', label), h('p.figure', value), more);

export function missing(what, trail) {
  return [heading({ title: 'Not found', trail }), h('div.panel', empty(`There is no ${what}`, h('p', 'It may have been deleted, or have left the config.')))];
}
