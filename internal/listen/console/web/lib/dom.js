// Pages describe their elements with h, and render changes only what differs from
// the last description. So a refresh leaves focus, typing and open sections alone.
// A string is only ever a text node or an attribute's value.
import { markFocus } from './focus.js';

const svgTags = new Set(['svg', 'path']);
const text = '#text';

// What each element was last rendered from.
const rendered = new WeakMap();

// h describes an element, such as h('a.button', {href}, 'Open'). Attributes named
// on... are handlers, and "key" keeps an item's element when its list changes.
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split('.');
  const given = children[0]?.constructor === Object ? children.shift() : {};
  const { key, ...attributes } = given;
  attributes.class = [...classes, attributes.class].filter(Boolean).join(' ') || null;
  return new Description(tag, key, attributes, children);
}

class Description {
  constructor(tag, key, attributes, children) {
    Object.assign(this, { tag, key, attributes, children });
  }
}

export function render(parent, ...children) {
  // Moving or removing an element takes its focus.
  const refocus = markFocus();
  patchChildren(parent, children);
  refocus();
}

function patchChildren(parent, children) {
  const wanted = flatten(children, '', new Map());
  const kept = new Map();
  for (const node of [...parent.childNodes]) {
    const place = rendered.get(node)?.place;
    if (wanted.has(place)) kept.set(place, node);
    else node.remove();
  }
  let next = parent.firstChild;
  for (const [place, description] of wanted) {
    const node = kept.get(place) ?? create(description.tag);
    patch(node, description);
    rendered.set(node, { place, attributes: description.attributes });
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

// An absent child keeps its position, so that its coming displaces no other.
function flatten(children, path, places) {
  children.forEach((child, i) => {
    if (Array.isArray(child)) flatten(child, `${path}${i}.`, places);
    else if (child instanceof Description) places.set(`${path}${child.key ?? i} ${child.tag}`, child);
    else if (child || child === 0) places.set(`${path}${i} ${text}`, { tag: text, data: String(child) });
  });
  return places;
}

function create(tag) {
  if (tag === text) return document.createTextNode('');
  return svgTags.has(tag) ? document.createElementNS('http://www.w3.org/2000/svg', tag) : document.createElement(tag);
}

function patch(node, { tag, data, attributes, children }) {
  if (tag === text) {
    if (node.data !== data) node.data = data;
    return;
  }
  const before = rendered.get(node)?.attributes ?? {};
  for (const name of Object.keys({ ...before, ...attributes })) {
    const value = attributes[name];
    if (value === before[name]) continue;
    if (name.startsWith('on')) node[name] = value;
    else if (value === false || value === null || value === undefined) node.removeAttribute(name);
    else node.setAttribute(name, value === true ? '' : value);
  }
  patchChildren(node, children);
}
