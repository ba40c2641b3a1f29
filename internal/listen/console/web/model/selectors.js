// Selectors that the console writes.

const hasId = (id) => `JMSMessageID = '${id.replaceAll("'", "''")}'`;

// One word with no operator is no selector, unless it names a property that is true or false.
const oneWord = /^[^\s'=<>()]+=*$/;
const propertyName = /^(?!(?:and|or|not|between|in|like|escape|is|null|true|false)$)[\p{L}_$][\p{L}\d_$]*$/iu;

// selectorOf takes what was typed in a search box: a selector, or a message's id.
export function selectorOf(text) {
  if (!oneWord.test(text)) return text;
  return propertyName.test(text) ? `${hasId(text)} OR ${text}` : hasId(text);
}

// selectorFor picks one message as closely as a selector can, since senders may repeat an id.
export const selectorFor = ({ id, timestamp }) => [hasId(id), timestamp && `JMSTimestamp = ${Date.parse(timestamp)}`].filter(Boolean).join(' AND ');
