// What an operator can do with dead letters.
import { get } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { count } from '../lib/format.js';
import { operated } from '../model/live.js';
import { destinationField } from './destinations.js';
import { guarded } from './guard.js';
import { tally, toast } from './toast.js';

// letterSteps work on one letter by its id, or on all that have an origin and a reason.
export function letterSteps({ id, origin, reason }) {
  const isFiltered = Boolean(id || origin || reason);
  const filter = id ? { id } : { origin, reason, all: !isFiltered };
  const which = id ? 'this dead letter' : ['every dead letter', origin && `from ${origin}`, reason && `with the reason ${reason}`].filter(Boolean).join(' ');
  const scope = id ? '' : ` ${isFiltered ? 'matching' : 'all'}`;
  return [
    guarded(`Replay${scope}`, {
      title: `Replay ${which}?`,
      body: [
        h('p', 'A replayed message goes behind those that wait now, so it arrives out of its first order.'),
        destinationField({ required: false, placeholder: 'Where it came from', hint: 'Leave this empty, or name a queue such as queue:repairs.' }),
      ],
      does: 'replay',
      noun: 'dead letter',
      request: ({ to }) => ({ path: ['dead-letters', 'replay'], params: { ...filter, to: to.trim() } }),
      done: (answer, { to }) => replayOutcome(answer, !to.trim() && origin),
    }),
    guarded(`Purge${scope}`, {
      title: `Purge ${which}?`,
      danger: true,
      body: h('p', !id && 'Those that arrive after the count stay. ', 'Ferry keeps no other copy. This cannot be undone.'),
      does: 'discard',
      noun: 'dead letter',
      request: () => ({ path: ['dead-letters', 'purge'], params: filter }),
      done: ({ purged }) => tally('Purged', purged, 'dead letter'),
    }),
  ];
}

// replayOutcome claims no success, since a replay only hands the messages back.
function replayOutcome({ replayed, damaged, later }, origin) {
  const { text, tone } = tally('Replayed', replayed, 'dead letter');
  const said = [text, damaged > 0 && `${count(damaged, 'damaged one')} cannot be replayed.`].filter(Boolean).join(' ');
  if (tone === 'warn') return { text: said, tone };
  // The banner tells of an outage.
  watchReturns(said, { after: later, origin }).catch(() => {});
  return { text: `${said} Any that fails again comes back here.`, tone: damaged > 0 ? 'warn' : 'idle' };
}

// The milliseconds between looks for new letters after a replay.
const looks = [100, 200, 400, 800, 1600, 3200, 6400];
let replays = 0;

async function watchReturns(said, since) {
  const turn = ++replays;
  for (const pause of looks) {
    await new Promise((resolve) => { setTimeout(resolve, pause); });
    const [letter] = (await get(['dead-letters'], { ...since, limit: 1 })).dead_letters;
    if (turn !== replays) return;
    if (letter) {
      toast(`${said}\n${letter.origin} has set a message aside since, so the replay may have failed: ${letter.detail || letter.reason}`, 'warn');
      return operated();
    }
  }
}
