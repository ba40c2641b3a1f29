// The samples behind the charts. They begin when the tab opens.
import { sum } from './flows.js';

// How far back a chart goes, in milliseconds.
const span = 5 * 60 * 1000;

// A poll that follows an operation comes too soon after the last to give a fair rate.
const shortestStep = 1000;

let byFlow = new Map();
let totals = [];

export const samplesOf = (flow) => byFlow.get(flow.id) ?? [];
export const totalSamples = () => totals;
export const rateOf = (flow) => samplesOf(flow).at(-1)?.rate ?? 0;

// record gives a first sample no rate, since a rate needs two.
export function record(flows, at) {
  const previous = totals.at(-1);
  if (previous && at - previous.at < shortestStep) return;
  const add = (samples, sample) => [...samples.filter((s) => at - s.at <= span), sample];
  byFlow = new Map(flows.map((flow) => {
    const last = samplesOf(flow).at(-1);
    const rate = last && (Math.max(0, flow.forwarded - last.forwarded) * 1000) / (at - last.at);
    return [flow.id, add(samplesOf(flow), { at, rate, forwarded: flow.forwarded, backlog: flow.backlog })];
  }));
  totals = add(totals, { at, rate: previous && sum(flows, rateOf), backlog: sum(flows, (flow) => flow.backlog) });
}
