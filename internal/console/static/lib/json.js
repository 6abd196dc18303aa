// JSON that keeps every digit of a number.

/** A number that a float would not print back as it was written. */
export class Exact {
  /** @param {string} text */
  constructor(text) {
    this.text = text;
  }
  valueOf() {
    return Number(this.text);
  }
  toString() {
    return this.text;
  }
}

const literals = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
// No server can know this prefix, so no text of an event is taken for a number.
const tag = `${crypto.getRandomValues(new Uint32Array(4)).join("")}:`;

/**
 * @template T the type that the caller knows the text to be of
 * @param {string} text
 * @returns {T}
 */
export function parse(text) {
  let exact = false;
  const tagged = text.replace(literals, (literal) => {
    if (literal[0] === '"' || String(Number(literal)) === literal) return literal;
    exact = true;
    return `"${tag}${literal}"`;
  });
  const plain = JSON.parse(text); // also judges the syntax of the numbers
  if (!exact) return plain;
  return JSON.parse(tagged, (_, value) => (typeof value === "string" && value.startsWith(tag) ? new Exact(value.slice(tag.length)) : value));
}

const taggedNumbers = new RegExp(`"${tag}([^"]*)"`, "g");

/** @param {unknown} value @param {number} [indent] */
export function stringify(value, indent) {
  return JSON.stringify(value ?? null, (_, part) => (part instanceof Exact ? tag + part.text : part), indent).replace(taggedNumbers, "$1");
}

/** Indents only what does not fit on a line. @param {unknown} value @returns {string} */
export function pretty(value, margin = "") {
  if (typeof value !== "object" || value === null || value instanceof Exact) return stringify(value);
  const list = Array.isArray(value);
  const [open, close] = list ? "[]" : "{}";
  const parts = Object.entries(value).map(([name, part]) => (list ? "" : `${JSON.stringify(name)}: `) + pretty(part, `${margin}  `));
  const line = open + parts.join(", ") + close;
  return margin && line.length < 60 ? line : `${open}\n${parts.map((part) => `${margin}  ${part}`).join(",\n")}\n${margin}${close}`;
}
