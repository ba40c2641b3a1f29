// Numbers, sizes and times, in words.
import { now } from './api.js';

const whole = new Intl.NumberFormat('en', { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 1 });
const moment = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'medium' });

// Ferry gives a figure that it does not know as null, which JavaScript would take for 0.
export const unknown = 'unknown';

export const number = (n) => (n === null ? unknown : whole.format(n));
export const compact = (n) => short.format(n);
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? '' : 's'}`;
export const rate = (n) => (n === null ? unknown : `${n > 0 && n < 10 ? n.toFixed(1) : number(n)}/s`);
export const time = (stamp) => moment.format(new Date(stamp));
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function size(bytes) {
  if (bytes === null) return unknown;
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB', 'EiB'];
  const power = Math.floor(Math.log2(Math.max(1, bytes)) / 10);
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${units[power]}`;
}

// seconds reads one of the API's durations, such as "1m30.5s". Less than a
// millisecond counts as nothing.
export function seconds(text) {
  const units = { h: 3600, m: 60, s: 1, ms: 0.001 };
  return [...text.matchAll(/([\d.]+)(ms|h|m|s)/g)].reduce((sum, [, n, unit]) => sum + n * units[unit], 0);
}

export function duration(total) {
  const s = Math.max(0, Math.floor(total));
  if (s < 60) return `${s}s`;
  if (s < 3600) return `${Math.floor(s / 60)}m ${s % 60}s`;
  if (s < 86400) return `${Math.floor(s / 3600)}h ${Math.floor(s / 60) % 60}m`;
  return `${Math.floor(s / 86400)}d ${Math.floor(s / 3600) % 24}h`;
}

// elapsed gives the seconds since a timestamp, or 0 for Go's zero time.
export const elapsed = (stamp) => (Date.parse(stamp) > 0 ? (now() - Date.parse(stamp)) / 1000 : 0);

export const until = (stamp) => (elapsed(stamp) > -1 ? 'now' : `in ${duration(-elapsed(stamp))}`);
