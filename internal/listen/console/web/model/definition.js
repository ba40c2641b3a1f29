// A bridge's definition, as the text of a form's fields and back.

const isMap = (value) => value?.constructor === Object;

// flatten gives pairs of dotted key and value.
export function flatten(map, prefix = '') {
  return Object.entries(map).flatMap(([key, value]) => (isMap(value) ? flatten(value, `${prefix}${key}.`) : [[prefix + key, value]]));
}

export function textOf(value) {
  if (!Array.isArray(value)) return String(value);
  return value.some(isMap) ? JSON.stringify(value) : value.join(', ');
}

const ends = ['source', 'target'];

// textsOf gives each field's text. An endpoint has two: "source" and "source.provider".
export function textsOf(definition) {
  const { source, target, ...rest } = definition;
  const texts = Object.fromEntries(flatten(rest).map(([key, value]) => [key, textOf(value)]));
  for (const end of ends) [texts[`${end}.provider`], texts[end]] = endpointTexts(definition[end] ?? '');
  return texts;
}

function endpointTexts(endpoint) {
  if (!isMap(endpoint)) return ['', endpoint];
  const { provider, ...params } = endpoint;
  const isPlain = provider && Object.values(params).every((value) => !isMap(value) && !String(value).includes('&'));
  return isPlain ? [provider, Object.entries(params).map((pair) => pair.join('=')).join('&')] : ['', JSON.stringify(endpoint)];
}

// edited changes only the keys whose fields were changed, so it keeps whatever the
// form has no field for. Ferry reads each value from its text, as it does in a file.
export function edited(original, texts) {
  const definition = structuredClone(original);
  const before = textsOf(original);
  const isChanged = (key) => texts[key] !== (before[key] ?? '');
  for (const key of Object.keys(texts).filter(isChanged)) {
    const [first] = key.split('.');
    if (ends.includes(first)) put(definition, [first], endpointOf(first, texts[`${first}.provider`], texts[first].trim()));
    else put(definition, key.split('.'), valueOf(key, texts[key].trim()));
  }
  return definition;
}

// rebased carries what was typed over to a definition that someone else has changed meanwhile.
// It lists their changes, each with whether the typed text takes its place.
export function rebased(texts, original, latest) {
  const [before, theirs] = [textsOf(original), textsOf(latest)];
  // An endpoint's provider and its text are one choice.
  const partsOf = (key) => (ends.includes(key.split('.')[0]) ? [key.split('.')[0], `${key.split('.')[0]}.provider`] : [key]);
  const differs = (key, other) => (other[key] ?? '') !== (before[key] ?? '');
  const isMine = (key) => partsOf(key).some((part) => part in texts && differs(part, texts));
  return {
    texts: { ...theirs, ...Object.fromEntries(Object.entries(texts).filter(([key]) => isMine(key))) },
    changes: Object.keys({ ...before, ...theirs }).filter((key) => differs(key, theirs)).map((key) => ({ key, text: theirs[key], isReplaced: isMine(key) })),
  };
}

function valueOf(key, text) {
  if (!text) return text;
  if (key === 'transform') return parsed(key, text, 'the steps');
  return ['placement.members', 'log_messages'].includes(key) ? text.split(/[\s,[\]]+/).filter(Boolean) : text;
}

function parsed(key, text, what) {
  try {
    return JSON.parse(text);
  } catch (cause) {
    throw Object.assign(cause, { mistakes: [{ key, problem: `${what} must be JSON: ${cause.message}` }] });
  }
}

function endpointOf(key, provider, text) {
  if (provider) {
    const pairs = text.split('&').filter(Boolean).map((pair) => pair.split('='));
    return { provider, ...Object.fromEntries(pairs.map(([name, ...value]) => [name.trim(), value.join('=').trim()])) };
  }
  return text.startsWith('{') ? parsed(key, text, 'a map') : text;
}

// put takes an empty value out, and with it a map that is left empty.
function put(map, [key, ...deeper], value) {
  if (deeper.length > 0) put((map[key] ??= {}), deeper, value);
  else map[key] = value;
  if (map[key] === '' || (isMap(map[key]) && Object.keys(map[key]).length === 0)) delete map[key];
}
