// The first half of a double click may put another control under the pointer, and the
// first stroke of a held Enter another under the focus. What follows must not press it.

const isRepeat = (event) => (event.type === 'keydown'
  ? event.repeat && event.key === 'Enter' && !event.target.matches('textarea')
  : event.detail > 1 && event.target.closest('button, a, .check'));

// ignoreRepeats spares the controls of the class "repeats", which are harmless to press in a row.
export function ignoreRepeats() {
  for (const type of ['mousedown', 'click', 'keydown']) {
    addEventListener(type, (event) => {
      if (!isRepeat(event) || event.target.closest('.repeats')) return;
      event.preventDefault();
      event.stopPropagation();
    }, { capture: true });
  }
}
