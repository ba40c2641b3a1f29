// Settling a doubt, with the messages and each choice's risk in view.
import { flowSteps } from '../actions/flows.js';
import { guarded } from '../actions/guard.js';
import { h } from '../lib/dom.js';
import { capital, count } from '../lib/format.js';
import { go } from '../lib/route.js';
import { endOf, nouns } from '../model/flows.js';
import { isAdmin } from '../model/live.js';
import { buttons, heading, link, missing, panel } from '../parts/layout.js';
import { messageRows } from '../parts/message.js';
import { badge, empty, loaded } from '../parts/notices.js';
import { newPager } from '../parts/pager.js';
import { findFlow } from './flow.js';
import { lists } from './flows.js';

const choices = [
  {
    decision: 'resend', label: 'Resend', does: 'resend', title: 'Send them again', risk: 'Some may arrive twice.', outcome: 'sends them again',
    when: 'Choose this if they are not at the target, or if its consumers can take a repeat.',
  },
  {
    decision: 'skip', label: 'Skip', does: 'set aside', title: 'Set them aside', risk: 'Some may never arrive.', outcome: 'has set them aside as dead letters',
    when: 'Choose this if they are at the target, or if a repeat would do harm. They become dead letters, which you can replay later.',
  },
];

// With no message in doubt, either decision does the same.
const takeOver = {
  decision: 'resend', label: 'Take over', does: 'resend', title: 'Take the bridge over', outcome: 'is taken over',
  risk: 'A restored backlog is sent again, so some messages may arrive twice.',
  when: 'Choose this once you are sure that no other Ferry runs under this name.',
};

export function doubtPage(kind, name) {
  const trail = [[lists[kind].title, [kind]], [name, [kind, name]]];
  const pager = newPager([kind, name, 'doubt'], 'messages');
  return () => {
    const flow = findFlow(kind, name);
    if (!flow) return missing(`${nouns[kind]} called ${name}`, trail.slice(0, 1));
    const page = pager.page({}, [flow.state, flow.since, flow.doubt]);
    return [
      heading({ title: `Settle the doubt of ${name}`, trail, beside: badge(flow.state, flow.tone) }),
      loaded(page, (doubt) => (!doubt.in_doubt ? settled(flow) : [
        decision(flow, doubt),
        doubt.count > 0 && panel(`${count(doubt.count, 'message')} in doubt`, null, pager.list(page, messageRows)),
      ])),
    ];
  };
}

const settled = (flow) => h('div.panel', empty('Nothing is in doubt', h('p', link(flow.path, `Back to ${flow.name}`))));

function decision(flow, doubt) {
  const some = doubt.count > 0;
  const sentTo = endOf(doubt.target);
  return [
    h('section.panel', h('div.body.stack',
      h('h2', some ? `Nobody can tell whether ${count(doubt.count, 'message')} reached ${sentTo.name} on ${sentTo.system}` : 'Another store has used this name'),
      h('p.why', capital(doubt.why)),
      some && doubt.target !== flow.target && h('p.notice.warn', `They were sent to ${doubt.target}. The target is now ${flow.target}, and a resend goes there.`),
      some && h('p.muted', 'If you can, look for the messages below at the target before you choose. Until then nothing moves, and nothing is lost.'),
      doubt.stranger && h('p.notice.warn', 'A second Ferry runs under the same name, or a data folder was restored. Stop the other one first, or give it a name of its own: a decision here takes the bridge over.'),
      !isAdmin() && h('p.muted', 'Only an admin can decide.'))),
    flow.state === 'stopped' ? notRunning(flow) : h('div.halves', (some ? choices : [takeOver]).map((choice) => choiceCard(flow, choice))),
  ];
}

function notRunning(flow) {
  const { start, resume } = flowSteps(flow);
  return h('section.panel', h('div.body.offer', 'It must run to take a decision. It then asks its brokers again, and waits for you if the doubt stands.', buttons([start, resume])));
}

function choiceCard(flow, choice) {
  const { label, title, risk, when } = choice;
  const step = guarded(label, {
    title: choice === takeOver ? `Take ${flow.name} over?` : `${label} what ${flow.name} has in doubt?`,
    body: h('p.notice.warn', risk),
    does: choice.does,
    request: () => ({ path: [...flow.path, 'resolve'], params: { decision: choice.decision } }),
    done() {
      go(flow.path);
      return `${flow.name} ${choice.outcome}.`;
    },
  });
  return h('section.panel', h('div.body.stack.choice', h('h2', title), h('p.notice.warn', h('strong', 'Risk: '), risk), h('p', when), buttons([step])));
}
