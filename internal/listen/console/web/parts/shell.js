// What surrounds every page: the bar at the top, and the banner of an outage.
import { hasToken } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { compact, duration } from '../lib/format.js';
import { href } from '../lib/route.js';
import { live, signOut } from '../model/live.js';
import { clusterTroubles } from '../model/troubles.js';

export const brand = () => h('a.brand', { href: href([]) }, h('img', { src: 'console/icon.svg', alt: '', width: 24, height: 24 }), 'Ferry');

export function topBar(section, troubleCount) {
  const { me, status } = live;
  const tabs = [
    ['', 'Overview', troubleCount], ['bridges', 'Bridges'], ['saf', 'Imported'], ['queues', 'Queues'], ['topics', 'Topics'],
    ['dead-letters', 'Dead letters', status.dead_letters.messages], ['find', 'Find'], me.cluster && ['cluster', 'Cluster', clusterTroubles(status).length],
  ].filter(Boolean);
  return h('header.top',
    h('button.skip', { type: 'button', onclick: () => document.querySelector('main').focus() }, 'Skip to the content'),
    h('div.identity', brand(), h('span.muted', { title: `Ferry ${me.version}` }, me.instance)),
    h('nav', { 'aria-label': 'Sections' }, tabs.map(([name, label, n]) =>
      h('a', { href: href([name]), 'aria-current': name === section && 'page' }, label, n === null ? h('span.count', { title: 'Their number is unknown' }, '?') : n > 0 && h('span.count', compact(n))))),
    h('div.account',
      me.user && h('span.muted', `${me.user} (${me.role})`),
      me.user && hasToken() && h('button.quiet', { type: 'button', onclick: () => signOut('') }, 'Sign out')));
}

export function outageBanner() {
  return live.outage && h('div.outage',
    h('strong', { role: 'alert' }, live.outage), ' ',
    live.status && `What you see is ${duration((Date.now() - live.answeredAt) / 1000)} old. `,
    'Check that it runs and can be reached. This page keeps trying.');
}
