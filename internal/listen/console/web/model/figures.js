// Sums of figures, of which Ferry gives those that it does not know as null.
import { count, number, unknown } from '../lib/format.js';

// total has the sum of what is known, which is only a floor if it isPartial.
export const total = (figures) => ({ known: figures.reduce((all, figure) => all + (figure ?? 0), 0), isPartial: figures.includes(null) });

// totalText never lets a floor pass for the whole.
export function totalText({ known, isPartial }, words = number) {
  if (!isPartial) return words(known);
  return known > 0 ? `at least ${words(known)}` : unknown;
}

export const waitingText = (backlog) => (backlog.isPartial && backlog.known === 0 ? 'backlog unknown' : `${totalText(backlog, (n) => count(n, 'message'))} waiting`);
