// The one screen, which is drawn afresh whenever anything has changed.
import { render } from './dom.js';

let view = () => null;

export function show(newView) {
  view = newView;
  redraw();
}

export function redraw() {
  render(document.getElementById('app'), view());
}

// change gives a handler that does something, and then redraws.
export const change = (action) => (event) => {
  action(event);
  redraw();
};

// submit gives a form's handler, which gets the form's values by name.
export const submit = (action) => (event) => {
  event.preventDefault();
  action(Object.fromEntries(new FormData(event.target)), event);
  redraw();
};
