// One trouble: what is stuck, why, and what to do.
import { h } from '../lib/dom.js';
import { duration, elapsed, until } from '../lib/format.js';
import { isHere } from '../lib/route.js';
import { waitingText } from '../model/figures.js';
import { backlogOf } from '../model/flows.js';
import { buttons, link } from './layout.js';
import { badge } from './notices.js';

export function troubleCard(trouble) {
  if (!trouble) return null;
  const leadsAway = (path) => path && !isHere(path);
  const steps = trouble.steps.filter((step) => step && (step.run || leadsAway(step.path)));
  return h('article.trouble', { key: trouble.id, class: trouble.tone },
    badge(trouble.state, trouble.tone),
    h('div.story',
      h('h3', leadsAway(trouble.path) ? link(trouble.path, trouble.subject) : trouble.subject, ' ', trouble.title,
        trouble.flows && h('span.figures', figures(trouble.flows))),
      trouble.why && h('p.why', trouble.why),
      trouble.advice && h('p.muted', trouble.advice),
      trouble.notes && h('p.notes', { title: trouble.notes }, h('span.tag', 'notes'), ' ', trouble.notes)),
    buttons(steps, trouble.tone === 'bad' && steps[0]));
}

function figures(flows) {
  const lasted = Math.max(...flows.map((flow) => elapsed(flow.since)));
  const backlog = backlogOf(flows);
  const retry = flows.find((flow) => flow.next_retry)?.next_retry;
  return [
    lasted > 0 && `for ${duration(lasted)}`,
    (backlog.known > 0 || backlog.isPartial) && waitingText(backlog),
    retry && `next retry ${until(retry)}`,
  ].filter(Boolean).join(' · ');
}
