// Builds elements. A string is always a text node, never markup.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | (Leaf | Leaf[])[]} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: any) => unknown)>} Attributes */

/** Replaces an element's children. @param {Element} parent @param {Child[]} children */
export function fill(parent, ...children) {
  const kept = children.flat(2).filter((child) => child || child === 0);
  parent.replaceChildren(...kept.map((child) => (child instanceof Node ? child : String(child))));
}

/** @template {Element} E @param {E} element @param {Attributes} attributes @param {Child[]} children */
function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (value !== false && value !== undefined) element.setAttribute(name, value === true ? "" : String(value));
  }
  fill(element, ...children);
  return element;
}

/** @template {keyof HTMLElementTagNameMap} T @param {T} tag @param {Attributes} attributes @param {Child[]} children */
export const h = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);

/** @template {keyof SVGElementTagNameMap} T @param {T} tag @param {Attributes} attributes @param {Child[]} children */
export const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @param {string} selector of an element of index.html */
export const find = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/** Like fill, but leaves focus and selection alone if nothing differs. @param {Element} parent @param {Child[]} children */
export function update(parent, ...children) {
  const draft = /** @type {Element} */ (parent.cloneNode());
  fill(draft, ...children);
  if (!draft.isEqualNode(parent)) parent.replaceChildren(...draft.childNodes);
}
