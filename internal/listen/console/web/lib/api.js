// Requests to Ferry. URLs are relative to the page, so a proxy's path prefix holds.
import { reworded } from './wording.js';

// Tabs of one origin may front several Ferries, each under its own prefix.
const tokenKey = `ferry token ${location.pathname}`;

// A read that takes longer counts as no answer. Operations may take any time.
const readTimeout = 15000;

export const hasToken = () => sessionStorage.getItem(tokenKey) !== null;
export const keepToken = (token) => sessionStorage.setItem(tokenKey, token);
export const forgetToken = () => sessionStorage.removeItem(tokenKey);

// Failure has the status 0 if no answer came. One that mayPass is worth another try.
export class Failure extends Error {
  constructor(status, text, mistakes) {
    super(text);
    this.status = status;
    this.mistakes = mistakes ?? [];
    this.mayPass = status === 0 || status >= 500;
  }
}

export const get = (path, params) => request('GET', path, params);
export const post = (path, params) => request('POST', path, params);
export const remove = (path, params) => request('DELETE', path, params);
export const send = (method, path, body) => request(method, path, {}, JSON.stringify(body));

// call makes a request that is described by an object, with some more parameters.
export const call = ({ method = 'POST', path, params, body }, more) => request(method, path, { ...params, ...more }, body && JSON.stringify(body));

// getMessages keeps every digit of a 64-bit property, in browsers that can.
export const getMessages = (path, params) => request('GET', path, params, undefined, keepDigits);

function keepDigits(_, value, context) {
  return context && typeof value === 'number' && String(value) !== context.source ? JSON.rawJSON(context.source) : value;
}

let clockOffset = 0;

// now is the time by Ferry's clock, which its timestamps are measured against.
export const now = () => Date.now() + clockOffset;

async function request(method, path, params, body, reviver) {
  const url = urlOf(path, params);
  let response, text;
  try {
    response = await fetch(url, {
      method, body, headers: headersOf(body),
      // Or a 401 would open the browser's own login box, which outlasts the tab.
      credentials: 'omit',
      signal: method === 'GET' ? AbortSignal.timeout(readTimeout) : null,
    });
    text = await response.text();
  } catch {
    throw new Failure(0, method === 'GET' || params?.dry_run ? 'Ferry did not answer.' : 'Ferry did not answer, so this may or may not have been done.');
  }
  if (!response.headers.get('Content-Type')?.startsWith('application/json')) {
    throw new Failure(0, `Something other than Ferry answered, with the status ${response.status}.`);
  }
  // The header has whole seconds, so a small offset is no offset.
  const offset = Date.parse(response.headers.get('Date')) - Date.now();
  clockOffset = Math.abs(offset) > 3000 ? offset : 0;
  const answer = JSON.parse(text, reviver);
  if (!response.ok) throw new Failure(response.status, reworded(answer.error ?? ''), answer.mistakes);
  return answer;
}

function urlOf(path, params = {}) {
  // A browser resolves these even when they are escaped, and would ask for something else.
  if (path.some((part) => part === '.' || part === '..')) {
    throw new Failure(400, 'A browser cannot ask for the name "." or ".."; use the ferry command.');
  }
  const query = String(new URLSearchParams(Object.entries(params).filter(([, value]) => value)));
  return `v1/${path.map(encodeURIComponent).join('/')}${query && '?'}${query}`;
}

function headersOf(body) {
  const headers = body ? { 'Content-Type': 'application/json' } : {};
  if (hasToken()) {
    // A header takes one character for each byte.
    headers.Authorization = `Bearer ${String.fromCharCode(...new TextEncoder().encode(sessionStorage.getItem(tokenKey)))}`;
  }
  return headers;
}
