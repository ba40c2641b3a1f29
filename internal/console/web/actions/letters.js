// What an operator can do with dead letters.
import { post } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { count } from '../lib/format.js';
import { destinationField } from './destinations.js';
import { confirmed } from './perform.js';

// letterSteps work on one letter by its id, or on all that have an origin and a reason.
export function letterSteps({ id, origin, reason }, mayHaveArrived) {
  const isFiltered = Boolean(id || origin || reason);
  const filter = isFiltered ? { id, origin, reason } : { all: true };
  const which = id ? 'this dead letter' : ['every dead letter', origin && `from ${origin}`, reason && `with the reason ${reason}`].filter(Boolean).join(' ');
  const scope = id ? '' : ` ${isFiltered ? 'matching' : 'all'}`;
  return [
    confirmed(`Replay${scope}`, {
      title: `Replay ${which}?`,
      body: [
        h('p', 'A replayed message goes behind those that wait now, so it arrives out of its first order.'),
        mayHaveArrived && h('p.notice.warn', 'A message with the reason in-doubt may have arrived already, and would then arrive twice.'),
        destinationField({ required: false, placeholder: 'Where it came from', hint: 'Leave this empty, or name a queue such as queue:repairs.' }),
      ],
      async operation({ to }) {
        const { replayed, damaged } = await post(['dead-letters', 'replay'], { ...filter, to: to.trim() });
        return [`Replayed ${count(replayed, 'dead letter')}.`, damaged > 0 && `${count(damaged, 'damaged one')} cannot be replayed.`];
      },
    }),
    confirmed(`Purge${scope}`, {
      title: `Purge ${which}?`,
      danger: true,
      body: h('p', 'Ferry keeps no other copy. This cannot be undone.'),
      async operation() {
        const { purged } = await post(['dead-letters', 'purge'], filter);
        return `Purged ${count(purged, 'dead letter')}.`;
      },
    }),
  ];
}
