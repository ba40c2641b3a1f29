// Places in the console. They are in the URL's fragment, so the server has one page.

export function href(path, params = {}) {
  const query = String(new URLSearchParams(Object.entries(params).filter(([, value]) => value)));
  return `#/${path.map(encodeURIComponent).join('/')}${query && '?'}${query}`;
}

export function go(path, params) {
  location.hash = href(path, params);
}

// remember puts a page's filters in its URL, and adds no step to the history.
export function remember(params) {
  const here = place();
  try {
    history.replaceState(null, '', href(here.path, { ...here.params, ...params }));
  } catch {
    // Some browsers refuse this when it comes too often. The next key catches up.
  }
}

export const isHere = (path) => href(path) === href(place().path);

// place reads a fragment with broken escapes as a page that does not exist.
export function place() {
  const [path, query] = location.hash.slice(2).split('?');
  try {
    return { path: path.split('/').filter(Boolean).map(decodeURIComponent), params: Object.fromEntries(new URLSearchParams(query)) };
  } catch {
    return { path: [path], params: {} };
  }
}
