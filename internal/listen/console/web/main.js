// The console's start: it picks the page for the URL, and keeps it fresh.
import { h } from './lib/dom.js';
import { ignoreRepeats } from './lib/repeats.js';
import { place } from './lib/route.js';
import { redraw, show } from './lib/screen.js';
import { drafts } from './model/drafts.js';
import { live, refresh } from './model/live.js';
import { troubles } from './model/troubles.js';
import { clusterPage } from './pages/cluster.js';
import { queuePage, subscriptionPage, topicPage } from './pages/destination.js';
import { queuesPage, topicsPage } from './pages/destinations.js';
import { doubtPage } from './pages/doubt.js';
import { editorPage } from './pages/editor.js';
import { findPage } from './pages/find.js';
import { flowPage } from './pages/flow.js';
import { flowsPage } from './pages/flows.js';
import { lettersPage } from './pages/letters.js';
import { loginPage } from './pages/login.js';
import { overviewPage } from './pages/overview.js';
import { missing } from './parts/layout.js';
import { outageBanner, topBar } from './parts/shell.js';

// A page is a function that draws it, and keeps its own state between calls.
function pageAt({ path: [section, name, part, subscription], params }) {
  switch (section) {
    case undefined:
      return overviewPage();
    case 'new-bridge':
      return editorPage(undefined, params);
    case 'bridges':
    case 'saf':
      if (!name) return flowsPage(section);
      if (part === 'edit' && section === 'bridges') return editorPage(name, params);
      return part === 'doubt' ? doubtPage(section, name) : flowPage(section, name);
    case 'queues':
      return name ? queuePage(name) : queuesPage();
    case 'topics':
      if (!name) return topicsPage();
      return subscription ? subscriptionPage(name, subscription) : topicPage(name);
    case 'dead-letters':
      return lettersPage();
    case 'find':
      return findPage();
    case 'cluster':
      if (live.me.cluster) return clusterPage();
  }
  return () => missing('such page', [['Overview', []]]);
}

let current = null;
let visits = 0;

function view() {
  if (!live.status) {
    current = null;
    document.title = 'Ferry';
    return [outageBanner(), live.login && loginPage()];
  }
  if (!current) {
    const here = place();
    const [section = ''] = here.path;
    current = { key: ++visits, page: pageAt(here), section: section === 'new-bridge' ? 'bridges' : section };
  }
  const all = troubles();
  const alarm = live.outage ? '(no answer) ' : all.length > 0 && `(${all.length}) `;
  document.title = `${alarm || ''}${live.me.instance} · Ferry`;
  return [
    outageBanner(),
    topBar(current.section, all.length),
    h('main', { key: current.key, tabindex: -1, class: live.outage && 'stale' }, current.page(all)),
  ];
}

addEventListener('hashchange', () => {
  document.querySelector('dialog')?.close();
  current = null;
  redraw();
  document.querySelector('main')?.focus({ preventScroll: true });
  scrollTo(0, 0);
});

addEventListener('keydown', (event) => {
  const filter = document.querySelector('.filter');
  if (event.key !== '/' || !filter || event.target.closest('input, textarea, select, dialog')) return;
  event.preventDefault();
  filter.focus();
});

// What is typed outlasts Back and a new login, but not the page.
addEventListener('beforeunload', (event) => {
  if (drafts.size > 0 && document.querySelector('.editor')) event.preventDefault();
});

// A hidden tab polls seldom, so it catches up when it is looked at.
document.addEventListener('visibilitychange', () => document.hidden || live.login || refresh());

ignoreRepeats();
show(view);
refresh();
// Ages and countdowns move between polls.
setInterval(() => document.hidden || redraw(), 1000);
