// Reloading the config file, with its changes shown first.
import { post } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { count } from '../lib/format.js';
import { failureText } from '../parts/notices.js';
import { ask } from './dialog.js';
import { toast } from './toast.js';

export const reload = { label: 'Reload config', run: () => preview().catch((failure) => toast(failureText(failure), 'bad')) };

async function preview() {
  const { changes } = await post(['reload'], { dry_run: true });
  if (changes.length === 0) {
    toast('The config file has no changes.');
    return;
  }
  ask({
    title: 'Reload the config file?',
    body: h('ul.plain', changes.map(({ action, what }) => h('li', h('span.tag', action), ' ', what))),
    verb: 'Reload',
    async operation() {
      const done = await post(['reload']);
      const waiting = done.changes.filter(({ action }) => action === 'restart-needed');
      return [`Reloaded, with ${count(done.changes.length - waiting.length, 'change')}.`, ...waiting.map(({ what }) => `Needs a restart: ${what}`)];
    },
  });
}
