// A cluster's members, and the work that each holds.
import { forgetStep, migrateStep, workId } from '../actions/cluster.js';
import { get } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { count, duration, number, seconds } from '../lib/format.js';
import { reworded } from '../lib/wording.js';
import { nouns, tones } from '../model/flows.js';
import { live, loader } from '../model/live.js';
import { clusterTroubles } from '../model/troubles.js';
import { buttons, heading, link, panel } from '../parts/layout.js';
import { badge, empty, loaded, notKnown } from '../parts/notices.js';
import { newFilter, newTable, none } from '../parts/table.js';
import { troubleCard } from '../parts/trouble.js';

const memberTones = { up: 'good', lost: 'bad', stopping: 'warn' };
const toneOf = (member) => memberTones[member.state] ?? 'idle';

const sections = { bridge: 'bridges', saf: 'saf', queue: 'queues', topic: 'topics' };
const kindOf = (work) => nouns[work.kind] ?? work.kind;

export function clusterPage() {
  const answer = polled();
  const filter = newFilter('Filter by name, kind or member');
  const members = newTable(memberColumns, (member) => member.name);
  const work = newTable(workColumns, workId);

  function view(cluster) {
    const troubles = clusterTroubles(cluster);
    const shown = (cluster.work ?? []).filter((one) => filter.passes(`${one.name} ${kindOf(one)} ${one.member}`));
    const all = (cluster.members ?? []).map((member) => ({ ...member, answers: member.name === cluster.member }));
    return [
      troubles.length > 0 && h('section.panel', { 'aria-label': 'Trouble' }, troubles.map(troubleCard)),
      all.length > 0 && panel(count(all.length, 'member'), h('span.muted', `A member that is silent for ${cluster.lease} loses its work.`),
        members(all.sort((a, b) => tones.indexOf(toneOf(a)) - tones.indexOf(toneOf(b))))),
      cluster.work?.length > 0
        ? panel('Work', filter.box(), work(shown.sort((a, b) => Boolean(a.member) - Boolean(b.member)).map((one) => ({ ...one, step: migrateStep(one, all) }))))
        : noWork(cluster),
    ];
  }

  return () => [
    heading({ title: `Cluster ${live.me.cluster}`, about: 'Each bridge, and each part of a destination, is held by one member at a time.' }),
    loaded(answer(), view),
  ];
}

const noWork = ({ trouble }) => (trouble ? notKnown('The holders of its work') : h('div.panel', empty('No bridges or destinations yet')));

// polled asks again at each poll of the status, but never overtakes a slow answer.
function polled() {
  let asked, waiting;
  const load = loader(() => get(['cluster']).finally(() => { waiting = false; }));
  return () => {
    if (!waiting && asked !== live.answeredAt) [asked, waiting] = [live.answeredAt, true];
    return load('cluster', asked);
  };
}

const memberColumns = [
  { label: 'Member', class: 'lead', cell: (m) => [h('strong', m.name), ' ', m.answers && h('span.tag', 'this one'), h('div.muted', m.address)] },
  { label: 'State', class: 'tight', cell: (m) => badge(m.state, toneOf(m)) },
  { label: 'Holds', class: 'number', cell: (m) => number(m.holds) },
  { label: 'Silent for', class: 'number', cell: (m) => duration(seconds(m.silent)) },
  { label: 'Version', cell: (m) => m.version },
  { label: '', class: 'steps', cell: (m) => buttons([forgetStep(m)]) },
];

const workColumns = [
  { label: 'Name', class: 'lead', cell: (w) => [link([sections[w.kind], w.name.replace(/~[1-9]\d*$/, '')], w.name), w.detail && h('div.muted', reworded(w.detail))] },
  { label: 'Kind', cell: kindOf },
  { label: 'Held by', cell: (w) => w.member || badge('none', 'warn') },
  { label: 'Preferred', cell: (w) => w.preferred || none() },
  { label: 'Migration', class: 'tight', cell: (w) => w.migration },
  { label: '', class: 'steps', cell: (w) => buttons([w.step]) },
];
