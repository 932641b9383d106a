// DOM helpers. Strings become text nodes only, so a file name or a note is never parsed as markup.

export const $ = (selector, root = document) => root.querySelector(selector);
export const $$ = (selector, root = document) => [...root.querySelectorAll(selector)];

// Nested arrays are flattened, and falsy children other than 0 are dropped.
export function setChildren(element, ...children) {
  element.replaceChildren(...children.flat(3).filter((child) => child || child === 0));
  return element;
}

function configureElement(element, { style = {}, ...attributes }, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== undefined) element.setAttribute(name, value);
  }
  Object.assign(element.style, style);
  return setChildren(element, ...children);
}

export const createHtml = (tag, attributes = {}, ...children) => configureElement(document.createElement(tag), attributes, children);
export const createSvg = (tag, attributes = {}, ...children) =>
  configureElement(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
export const createLink = (text, onclick, attributes = {}) => createHtml("button", { type: "button", class: "link", onclick, ...attributes }, text);

// Calls `onMove` for each pointer move after `downEvent`, and `onRelease` once at the end.
export function trackDrag(element, downEvent, onMove, onRelease = () => {}) {
  const controller = new AbortController(), { signal } = controller;
  element.setPointerCapture(downEvent.pointerId);
  element.addEventListener("pointermove", onMove, { signal });
  element.addEventListener("lostpointercapture", () => (controller.abort(), onRelease()), { signal });
}

// Wraps a click handler so that the second click of a double click does nothing.
export const ignoreRepeatedClick = (handler) => (event) => (event.detail > 1 ? event.preventDefault() : handler(event));

// Resolves to the value of the button that closed the modal `dialog`, or to "" if it was cancelled.
export async function showDialog(dialog) {
  dialog.returnValue = "";
  dialog.showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  return dialog.returnValue;
}

export const clampValue = (value, minimum, maximum) => Math.min(Math.max(value, minimum), maximum);

// CSS offsets for an area of [left, top, right, bottom] fractions.
export const toAreaStyle = ([left, top, right, bottom]) => ({
  left: `${left * 100}%`, top: `${top * 100}%`, width: `${(right - left) * 100}%`, height: `${(bottom - top) * 100}%`,
});
