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

export const valuesOf = (form) => Object.fromEntries(new FormData(form));

// submit gives a form's handler, which gets the form's values by name.
export const submit = (action) => (event) => {
  event.preventDefault();
  action(valuesOf(event.target), event);
  redraw();
};
