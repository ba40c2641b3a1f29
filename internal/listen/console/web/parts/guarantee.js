// A guarantee with its means and limits, in the words of "ferry check".
import { h } from '../lib/dom.js';
import { facts } from './layout.js';

const promises = {
  'exactly-once': 'no message is lost, and none is repeated.',
  'duplicate-okay': 'no message is lost. Some may be repeated after a failure.',
  'at-most-once': 'no message is repeated. Some may be lost in a failure.',
};

export function guarantee({ qos, take, hand_over: handOver, limits }) {
  if (!take.means) return h('p.muted', 'None is known while it does not run.');
  const hop = ({ end, means }) => `${end}: ${means}`;
  return [
    h('p', h('strong', `${qos}:`), ' ', h('span.muted', promises[qos])),
    facts([
      ['Take', hop(take)],
      ['Hand over', hop(handOver)],
      ['Limits', limits?.length > 0 && h('ul', limits.map((limit) => h('li', limit)))],
    ]),
  ];
}
