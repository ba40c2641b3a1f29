// What an operator can do with a cluster's members and their work.
import { remove, send } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { field, select } from '../parts/fields.js';
import { confirmed } from './perform.js';

export const workId = (work) => `${work.kind}:${work.name}`;

export function migrateStep(work, members) {
  const others = members.filter((member) => member.state === 'up' && member.name !== work.member).map(({ name }) => [name, name]);
  return others.length > 0 && confirmed('Migrate', {
    title: `Migrate ${work.name}`,
    body: field({ name: 'member', label: 'To the member', hint: 'It pauses while it moves, which can take up to 30 seconds.' },
      (common) => select(common, others, work.preferred)),
    async operation({ member }) {
      const moved = await send('POST', ['cluster', 'migrate'], { name: workId(work), member });
      return `${moved.name} is now on ${moved.member}.`;
    },
  });
}

export function forgetStep({ name, state }) {
  return state !== 'up' && confirmed('Forget', {
    title: `Forget the member ${name}?`,
    danger: true,
    body: h('p', 'Do this only for a member that is gone for good. Its messages are in the database, and stay there.'),
    async operation() {
      await remove(['cluster', 'members', name]);
      return `${name} is forgotten.`;
    },
  });
}
