// The lines that the job has refused.
/** @import {Context} from "./page.js" */
import { readAddress } from "../data/address.js";
import { call } from "../data/api.js";
import { h } from "../lib/dom.js";
import { count, plain, stampText, valueText } from "../lib/format.js";
import { PagedList } from "../lib/list.js";
import { badge, empty, labelled, listing, select, textInput } from "../lib/widgets.js";
import { addressForm, orderSelect } from "../rows/filters.js";

/** @param {RefusedLine} refused */
function refusalItem(refused) {
  const { code, id, version, line, place, detail, event } = refused;
  const where = [`version ${count(version)}`, place ?? `line ${count(line)}`, stampText(refused)].filter(Boolean).join(" · ");
  return h("li", { class: "refusal stack" },
    h("p", { class: "tags" }, badge("bad", code), h("strong", {}, id), h("span", { class: "muted" }, where)),
    h("p", {}, plain(detail)),
    listing(valueText(event)));
}

/** @param {URLSearchParams} query */
function filterForm(query) {
  const search = textInput("search", query.get("search") ?? "");
  const code = select("code", [["", "Any"], ["late", "Late"], ["future", "In the future"], ["unknown_event", "Unknown event"], ["invalid_event", "Invalid"]], query.get("code") ?? "");
  const order = orderSelect("order", query.get("newest_first"));
  const read = () => ({ search: search.value.trim(), code: code.value, newest_first: order.value });
  return addressForm(read, h("div", { class: "filters" },
    labelled("ID or reason has", search), labelled("Cause", code), labelled("Order", order), h("button", { name: "apply" }, "Filter")));
}

/** @param {Context} context */
export function refusedTab({ watch, signal }) {
  const { query } = readAddress();
  const filter = { search: query.get("search") ?? undefined, code: query.get("code") ?? undefined };
  const list = new PagedList({
    async read(cursor) {
      /** @type {{refused: RefusedLine[], next?: string}} */
      const page = await call(`${watch.path}/refused`, { query: { ...filter, newest_first: query.get("newest_first") !== "false", limit: 50, cursor } });
      return { items: page.refused, next: page.next };
    },
    build: refusalItem,
    none: filter.search || filter.code ? empty("No refused line matches")
      : empty("Nothing has been refused", "Lines that are late, too far ahead or invalid appear here, each with its reason."),
  });
  watch.follow(() => list.reload(), signal);
  return h("div", { class: "stack" }, filterForm(query), h("div", { class: "card padded" }, list.element));
}
