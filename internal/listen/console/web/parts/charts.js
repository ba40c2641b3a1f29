// The live charts of rate and backlog.
import { h } from '../lib/dom.js';
import { compact, duration, number, rate, unknown } from '../lib/format.js';
import { totalText } from '../model/figures.js';
import { tile } from './layout.js';

// A young chart is no narrower than this many milliseconds.
const leastSpan = 30000;

export const charts = (samples, backlog) => [
  chart('Forwarding rate', samples, 'rate', rate, samples.at(-1)?.rate),
  chart('Backlog', samples, 'backlog', number, backlog),
];

// chart begins after the last sample of which nothing is known.
function chart(label, all, measure, words, now) {
  const samples = all.slice(1 + all.findLastIndex((sample) => sample[measure].isPartial && sample[measure].known === 0));
  const last = samples.at(-1);
  const span = Math.max(leastSpan, last ? last.at - samples[0].at : 0);
  const peak = Math.max(0, ...samples.map((sample) => sample[measure].known));
  const top = roundUp(peak);
  const x = (sample) => (100 - (100 * (last.at - sample.at)) / span).toFixed(2);
  const line = samples.map((sample) => `${x(sample)},${(100 - (100 * sample[measure].known) / top).toFixed(2)}`).join(' ');
  return tile(label, now ? totalText(now, words) : unknown,
    h('div.chart',
      h('svg', { viewBox: '0 0 100 100', preserveAspectRatio: 'none', role: 'img', 'aria-label': `${label}: ${last ? `a peak of ${words(peak)} in the last ${duration(span / 1000)}` : unknown}` },
        h('path.grid', { d: 'M0,0H100M0,50H100M0,100H100' }),
        last && [h('path.area', { d: `M${x(samples[0])},100 ${line} 100,100` }), h('path.line', { d: `M${line}` })]),
      h('div.scale', { 'aria-hidden': 'true' }, h('span', compact(top)), h('span', '0')),
      h('div.times', { 'aria-hidden': 'true' }, h('span', `${duration(span / 1000)} ago`), h('span', 'now'))));
}

function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(1, value)));
  return unit * [1, 2, 5, 10].find((factor) => unit * factor >= value);
}
