// The samples behind the charts. They begin when the tab opens.
import { total } from './figures.js';
import { backlogOf } from './flows.js';

// How far back a chart goes, in milliseconds.
const span = 5 * 60 * 1000;

// A poll that follows an operation comes too soon after the last to give a fair rate.
const shortestStep = 1000;

let byFlow = new Map();
let totals = [];

export const samplesOf = (flow) => byFlow.get(flow.id) ?? [];
export const totalSamples = () => totals;
export const rateOf = (flows) => total(flows.map((flow) => samplesOf(flow).at(-1)?.perSecond ?? null));

// record keeps each rate and backlog as a total. A rate needs two samples whose books are known.
export function record(flows, at) {
  const previous = totals.at(-1);
  if (previous && at - previous.at < shortestStep) return;
  const add = (samples, sample) => [...samples.filter((s) => at - s.at <= span), sample];
  byFlow = new Map(flows.map((flow) => {
    const last = samplesOf(flow).at(-1);
    const isKnown = last && last.forwarded !== null && flow.forwarded !== null;
    const perSecond = isKnown ? (Math.max(0, flow.forwarded - last.forwarded) * 1000) / (at - last.at) : null;
    return [flow.id, add(samplesOf(flow), { at, perSecond, forwarded: flow.forwarded, rate: total([perSecond]), backlog: backlogOf([flow]) })];
  }));
  totals = add(totals, { at, rate: rateOf(flows), backlog: backlogOf(flows) });
}
