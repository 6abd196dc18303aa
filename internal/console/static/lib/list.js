/** @import {Child} from "./dom.js" */
import { fill, h, sync, update } from "./dom.js";
import { stringify } from "./json.js";
import { action, button, loading, problem } from "./widgets.js";

/**
 * @template T
 * @typedef {object} ListOptions
 * @property {(cursor?: string) => Promise<{items: T[], next?: string}>} read reads one page
 * @property {(item: T) => Element} build
 * @property {Child} none is shown if there are no items
 * @property {string} [more] is the text of the button for the next page
 * @property {() => void} [onMore] is called when that button is pressed
 */

/**
 * A list that is read a page at a time, and that can be read again without losing the reader's place.
 * @template T
 */
export class PagedList {
  #options;
  /** @type {T[]} */
  #items = [];
  /** @type {string | undefined} */
  #next;
  #pages = 1;
  /** It counts the reads, so that only the latest is shown. */
  #reads = 0;
  #list = h("ol", { class: "list" });
  #foot = h("div", {}, loading());
  #errors = h("div");
  #more;
  element = h("div", { class: "paged" }, this.#errors, this.#list, this.#foot);

  /** @param {ListOptions<T>} options */
  constructor(options) {
    this.#options = options;
    const errors = h("div");
    this.#more = h("div", { class: "stack" }, errors, h("div", {}, action(options.more ?? "Show more", errors, () => this.#readMore())));
  }

  /** Reads all the pages that are shown, and reports whether it could. */
  async reload() {
    const read = ++this.#reads;
    try {
      let page = await this.#options.read();
      const items = [...page.items];
      for (let pages = 1; pages < this.#pages && page.next; pages++) {
        page = await this.#options.read(page.next);
        items.push(...page.items);
      }
      if (read === this.#reads) this.#show(items, page.next);
      return true;
    } catch (error) {
      update(this.#errors, problem(error), h("p", {}, button("Try again", () => this.reload(), "small")));
      if (!this.#items.length) fill(this.#foot);
      return false;
    }
  }

  async #readMore() {
    this.#options.onMore?.();
    this.#reads++;
    const shown = this.#items;
    this.#pages++;
    const page = await this.#options.read(this.#next);
    if (shown === this.#items) this.#show([...shown, ...page.items], page.next);
  }

  /**
   * @param {T[]} items
   * @param {string | undefined} next
   */
  #show(items, next) {
    this.#items = items;
    this.#next = next;
    fill(this.#errors);
    sync(this.#list, items, (item) => stringify(item), this.#options.build);
    if (!next) fill(this.#foot, !items.length && this.#options.none);
    else if (!this.#foot.contains(this.#more)) fill(this.#foot, this.#more);
  }
}
