// Settling a doubt, with the messages and each choice's risk in view.
import { confirmed } from '../actions/perform.js';
import { getMessages, post } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { capital, count, number } from '../lib/format.js';
import { go } from '../lib/route.js';
import { nouns } from '../model/flows.js';
import { isAdmin, loader } from '../model/live.js';
import { buttons, heading, link, missing, panel } from '../parts/layout.js';
import { messageRows } from '../parts/message.js';
import { badge, empty, loaded } from '../parts/notices.js';
import { findFlow } from './flow.js';
import { lists } from './flows.js';

const choices = [
  {
    decision: 'resend', label: 'Resend', title: 'Send them again', risk: 'Some may arrive twice.', outcome: 'sends them again',
    when: 'Choose this if they are not at the target, or if its consumers can take a repeat.',
  },
  {
    decision: 'skip', label: 'Skip', title: 'Set them aside', risk: 'Some may never arrive.', outcome: 'has set them aside as dead letters',
    when: 'Choose this if they are at the target, or if a repeat would do harm. They become dead letters, which you can replay later.',
  },
];

// With no message in doubt, either decision does the same.
const takeOver = {
  decision: 'resend', label: 'Take over', title: 'Take the bridge over', outcome: 'is taken over',
  risk: 'A restored backlog is sent again, so some messages may arrive twice.',
  when: 'Choose this once you are sure that no other Ferry runs under this name.',
};

export function doubtPage(kind, name) {
  const trail = [[lists[kind].title, [kind]], [name, [kind, name]]];
  const doubt = loader(() => getMessages([kind, name, 'doubt']));
  return () => {
    const flow = findFlow(kind, name);
    if (!flow) return missing(`${nouns[kind]} called ${name}`, trail.slice(0, 1));
    return [
      heading({ title: `Settle the doubt of ${name}`, trail, beside: badge(flow.state, flow.tone) }),
      loaded(doubt(flow.state, flow.since), (d) => (d.in_doubt ? decision(flow, d) : settled(flow))),
    ];
  };
}

const settled = (flow) => h('div.panel', empty('Nothing is in doubt', h('p', link(flow.path, `Back to ${flow.name}`))));

function decision(flow, doubt) {
  const some = doubt.count > 0;
  return [
    h('section.panel', h('div.body.stack',
      h('h2', some ? `Nobody can tell whether ${count(doubt.count, 'message')} reached ${flow.to.name} on ${flow.to.system}` : 'Another store has used this name'),
      h('p.why', capital(doubt.why)),
      some && h('p.muted', 'If you can, look for the messages below at the target before you choose. Until then nothing moves, and nothing is lost.'),
      doubt.stranger && h('p.notice.warn', 'A second Ferry runs under the same name, or a data folder was restored. Stop the other one first, or give it a name of its own: a decision here takes the bridge over.'),
      !isAdmin() && h('p.muted', 'Only an admin can decide.'))),
    h('div.halves', (some ? choices : [takeOver]).map((choice) => choiceCard(flow, doubt, choice))),
    some && panel('The messages in doubt', doubt.messages.length < doubt.count && h('span.muted', `The first ${doubt.messages.length} of ${number(doubt.count)}`),
      messageRows(doubt.messages)),
  ];
}

function choiceCard(flow, doubt, { decision: chosen, label, title, risk, when, outcome }) {
  const step = confirmed(label, {
    title: doubt.count > 0 ? `${label} ${count(doubt.count, 'message')} of ${flow.name}?` : `Take ${flow.name} over?`,
    body: h('p.notice.warn', risk),
    async operation() {
      await post([...flow.path, 'resolve'], { decision: chosen });
      go(flow.path);
      return `${flow.name} ${outcome}.`;
    },
  });
  return h('section.panel', h('div.body.stack.choice', h('h2', title), h('p.notice.warn', h('strong', 'Risk: '), risk), h('p', when), buttons([step])));
}
