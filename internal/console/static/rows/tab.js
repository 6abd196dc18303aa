// The rows that the address selects, as plots and as a table. The server filters and pages them.
/** @import {Context} from "../job/page.js" */
import { addressWith, earlierMoment, identity, readAddress, rowAddress, rowQuery } from "../data/address.js";
import { download, hasStatus, isUncertain } from "../data/api.js";
import { may } from "../data/session.js";
import { specAt, writableInputs } from "../data/spec.js";
import { amend } from "../edit/amend.js";
import { fill, h, update } from "../lib/dom.js";
import { count, plural } from "../lib/format.js";
import { clock } from "../lib/time.js";
import { action, button, caution, empty, loading, notice, problem } from "../lib/widgets.js";
import { plots } from "../plots/plots.js";
import { rowFilters } from "./filters.js";
import { changesOf, readRows, rowsPerPage } from "./read.js";
import { RowTable, valueNames } from "./table.js";

/** @param {Results} results */
const identities = (results) => results.rows.map(identity).join();

/** @param {unknown} bound */
const isRelative = (bound) => /^\s*([-+]|now)/i.test(String(bound));

/** Shows the rows of one address, and follows the job for as long as that moves no row under a reader. */
class RowsView {
  #context;
  #query = rowQuery();
  /** @type {Results | undefined} */
  #shown;
  /** Whether the next read is shown even if it moves rows, as after a person's own change. */
  #mayMove = false;
  #table = new RowTable(true);
  #plots;
  #total = h("span", { class: "muted total", role: "status" });
  #held = h("span", { class: "held" });
  #errors = h("div");
  #content = h("div", { class: "stack" }, h("div", { class: "card" }, loading()));
  #more = h("div", {}, action("Show more rows", this.#errors, () => this.#readMore()));

  /** @param {Context} context */
  constructor(context) {
    const { watch, signal } = context;
    this.#context = context;
    this.#plots = plots((row) => (location.hash = rowAddress(row)), signal);
    this.element = h("div", { class: "stack" }, h("div", { class: "actions toolbar" }, this.#total, this.#held, this.#tools()), this.#errors, this.#content);
    watch.wrote.listen(() => (this.#mayMove = true), signal);
    watch.follow(() => this.#read(), signal);
  }

  #tools() {
    const { watch, job } = this.#context;
    const mayAmend = may("read", "write") && writableInputs(job.spec).length > 0 && !earlierMoment();
    const save = (/** @type {string} */ format) => action(`Download ${format.toUpperCase()}`, this.#errors, () => this.#download(format), "small");
    return h("span", { class: "actions end" }, mayAmend && button("Amend…", () => amend(watch, job), "small"), save("csv"), save("ndjson"));
  }

  /**
   * Saves all the rows that the address selects, at the version that is shown.
   * @param {string} format
   */
  async #download(format) {
    const { watch } = this.#context;
    if ([this.#query.from, this.#query.to].some(isRelative)) {
      // The span has moved with the clock, so the view catches up with what the file will have.
      this.#mayMove = true;
      await this.#read();
    }
    if (!this.#shown) throw new Error("There are no rows to download yet.");
    const { version } = this.#shown;
    const query = { ...this.#query, as_of: version, as_of_time: undefined, tz: clock.zone, format };
    await download(`${watch.name}-v${version}.${format}`, `${watch.path}/results`, query);
  }

  /** Reads the first page, and reports whether there is no point in trying again at this version. */
  async #read() {
    const { watch } = this.#context;
    if (this.#shown && earlierMoment()) return true;
    const hasMorePages = (this.#shown?.rows.length ?? 0) > rowsPerPage;
    const staysHeld = this.#held.hasChildNodes() && this.#table.isBeingRead;
    if ((hasMorePages || staysHeld) && !this.#mayMove) return this.#hold();
    try {
      const results = await readRows(watch, this.#query);
      const movesRows = this.#shown && identities(results) !== identities(this.#shown);
      if (movesRows && !this.#mayMove && this.#table.isBeingRead) return this.#hold();
      this.#mayMove = false;
      fill(this.#held);
      this.#show(results, this.#shown ? await changesOf(watch, results.version, this.#query.key, 50) : []);
      return true;
    } catch (error) {
      update(this.#errors, problem(error));
      if (!this.#shown) fill(this.#content);
      return !isUncertain(error) && !hasStatus(error, 429);
    }
  }

  /** Leaves the rows as they are, and offers the latest. It returns false, so that they are read once the reader has left. */
  #hold() {
    const showLatest = () => {
      this.#mayMove = true;
      this.#read();
    };
    update(this.#held, "Newer rows are held back while you read. ", button("Show the latest", showLatest, "link"));
    return false;
  }

  async #readMore() {
    const shown = this.#shown;
    const page = await readRows(this.#context.watch, this.#query, shown?.next);
    if (shown && shown === this.#shown) this.#show({ ...page, rows: [...shown.rows, ...page.rows] }, []);
  }

  /**
   * @param {Results} results
   * @param {Change[]} changes those of their version, for the plots to trace
   */
  #show(results, changes) {
    const { rows, version, watermark, next } = results;
    const spec = specAt(this.#context.job, version);
    this.#shown = results;
    fill(this.#errors);
    update(this.#total, `${next ? "The first " : ""}${plural(rows.length, "row")} at version ${count(version)}`);
    this.#more.hidden = !next;
    if (!rows.length) return fill(this.#content, h("div", { class: "card" }, this.#nothing(next)), this.#more);
    if (!this.#content.contains(this.#table.element)) fill(this.#content, this.#plots.element, this.#table.element, this.#more);
    this.#table.show(spec, rows);
    this.#plots.show(rows, valueNames(spec, rows), { version, watermark, changes });
  }

  /** @param {string | undefined} next */
  #nothing(next) {
    if (next) return empty("No row matches so far", "Show more rows to look further.");
    const isFiltered = Object.entries(this.#query).some(([name, value]) => name !== "newest_first" && String(value ?? ""));
    if (isFiltered) return empty("No row matches", "A key must match exactly.");
    return empty("No rows yet", may("write") && writableInputs(this.#context.job.spec).length > 0 && "Load some events to see them here.");
  }
}

/** @param {Context} context */
export function rowsTab(context) {
  const zone = readAddress().query.get("tz");
  const now = addressWith({ as_of: undefined, as_of_time: undefined });
  return h("div", { class: "stack" },
    rowFilters(context.job),
    zone && zone.toLowerCase() !== clock.zone.toLowerCase() && caution(`There is no time zone “${zone}”, so times are in UTC. Choose one such as Europe/Berlin.`),
    earlierMoment() && notice("This is an earlier moment, in which nothing can be changed. ", h("a", { href: now }, "Back to now")),
    new RowsView(context).element);
}
