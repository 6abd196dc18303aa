// Builds elements. A string is always a text node, never markup.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | (Leaf | Leaf[])[]} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: Event) => unknown)>} Attributes */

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

/**
 * Is like fill, but leaves the focus and the selection alone if nothing differs.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function update(parent, ...children) {
  const draft = /** @type {Element} */ (parent.cloneNode());
  fill(draft, ...children);
  if (!draft.isEqualNode(parent)) parent.replaceChildren(...draft.childNodes);
}

/** The name under which `sync` made each element. @type {WeakMap<Element, string>} */
const names = new WeakMap();

/**
 * Gives an element one child for each item. A child whose name is still there stays, with its focus and whatever is open in it.
 * @template T
 * @param {Element} parent
 * @param {T[]} items
 * @param {(item: T) => string} nameOf
 * @param {(item: T) => Element} build
 */
export function sync(parent, items, nameOf, build) {
  const old = new Map([...parent.children].map((child) => [names.get(child), child]));
  const wanted = items.map((item) => {
    const name = nameOf(item);
    const child = old.get(name) ?? build(item);
    old.delete(name);
    names.set(child, name);
    return child;
  });
  const kept = new Set(wanted);
  for (const child of [...parent.children].filter((each) => !kept.has(each))) child.remove();
  let next = parent.firstElementChild;
  for (const child of wanted) {
    if (child === next) next = child.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}

/**
 * Runs work that builds a part of the page anew, and gives the focus back to the control that has the same name.
 * @param {Element} part
 * @param {() => void} work
 */
export function keepingFocus(part, work) {
  const name = part.contains(document.activeElement) && document.activeElement?.getAttribute("name");
  work();
  const control = name && part.querySelector(`[name="${CSS.escape(name)}"]`);
  if (control instanceof HTMLElement) control.focus({ preventScroll: true });
}
