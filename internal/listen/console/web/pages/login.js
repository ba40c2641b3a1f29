import { keepToken } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { submit } from '../lib/screen.js';
import { live, refresh } from '../model/live.js';
import { brand } from '../parts/shell.js';

function signIn({ token }) {
  keepToken(token.trim());
  live.login = { problem: '' };
  refresh();
}

export function loginPage() {
  const { problem } = live.login;
  return h('main.login', { key: 'login' }, h('form.panel.stack', { onsubmit: submit(signIn) },
    brand(),
    h('h1', 'Sign in'),
    h('div.field',
      h('label', { for: 'token' }, 'Token'),
      h('input', { id: 'token', name: 'token', type: 'password', required: true, autocomplete: 'current-password', 'aria-invalid': problem && 'true' }),
      h('div.help', h('p', 'The token of a viewer or an admin, from ', h('code', 'users'), ' in the config file. It is kept for this tab only.'))),
    problem && h('p.notice.bad', { role: 'alert' }, problem),
    h('button.primary', 'Sign in')));
}
