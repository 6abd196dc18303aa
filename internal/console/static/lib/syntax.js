// Reads JSON that a person has typed. Browsers do not all say where a mistake is, so this finds its line.
import { parse } from "./json.js";

const space = /[ \t\r\n]*/y;
// eslint-disable-next-line no-control-regex -- JSON has no control characters in its strings.
const string = /"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*"/y;
const literal = /true|false|null|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?/y;

/** Walks a text, and throws at its first mistake. A name that an object has twice is one, since a value would be lost. */
class Checker {
  #at = 0;
  #text;

  /** @param {string} text */
  constructor(text) {
    this.#text = text;
  }

  /** @param {string} what */
  #fail(what) {
    const lines = this.#text.slice(0, this.#at).split("\n");
    return new Error(`This is not JSON. Line ${lines.length}, column ${lines[lines.length - 1].length + 1}: ${what}.`);
  }

  /**
   * Passes over what matches here, and any space after it. Returns the match, or "".
   * @param {RegExp} pattern
   */
  #take(pattern) {
    pattern.lastIndex = this.#at;
    const [match = ""] = pattern.exec(this.#text) ?? [];
    space.lastIndex = this.#at + match.length;
    space.exec(this.#text);
    this.#at = space.lastIndex;
    return match;
  }

  whole() {
    this.#take(space);
    this.#value();
    if (this.#at < this.#text.length) throw this.#fail("more text follows the end");
  }

  #value() {
    if (this.#take(/\{/y)) this.#object();
    else if (this.#take(/\[/y)) this.#list();
    else if (!this.#take(string) && !this.#take(literal)) throw this.#fail("a value is expected, such as a number or a text in double quotes");
  }

  #object() {
    if (this.#take(/\}/y)) return;
    const names = new Set();
    do {
      const name = this.#take(string);
      if (!name) throw this.#fail("a name in double quotes is expected");
      if (names.has(name)) throw this.#fail(`the name ${name} is used twice`);
      names.add(name);
      if (!this.#take(/:/y)) throw this.#fail("a colon is expected");
      this.#value();
    } while (this.#take(/,/y));
    if (!this.#take(/\}/y)) throw this.#fail("a comma or } is expected");
  }

  #list() {
    if (this.#take(/\]/y)) return;
    do this.#value();
    while (this.#take(/,/y));
    if (!this.#take(/\]/y)) throw this.#fail("a comma or ] is expected");
  }
}

/**
 * @param {string} text
 * @returns {Fields}
 */
export function readObject(text) {
  new Checker(text).whole();
  if (!text.trim().startsWith("{")) throw new Error("This must be a JSON object, in { and }.");
  return parse(text);
}
