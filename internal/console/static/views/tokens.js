// Issues, lists and revokes tokens.
import { call, changing, request } from "../data/api.js";
import { session } from "../data/session.js";
import { confirmation, modal } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { keyText, readKeyPart } from "../lib/format.js";
import { PagedList } from "../lib/list.js";
import { timeText } from "../lib/time.js";
import { action, badge, card, caution, checkable, copyable, empty, labelled, notice, textInput, toast } from "../lib/widgets.js";

/** @type {[Right, string][]} */
const rights = [["read", "Read"], ["write", "Write"], ["restate", "Restate"], ["admin", "Admin: everything"]];

/**
 * @param {Token} token
 * @param {() => void} done
 */
function revoke({ name }, done) {
  const errors = h("div");
  const confirmed = confirmation("Whatever uses this token, or one that was issued with it, is refused from then on.", name, "token");
  async function send() {
    confirmed.check();
    await changing(request(`v1/tokens/${encodeURIComponent(name)}`, { method: "DELETE" }), "Look whether the token is still listed.").finally(done);
    dialog.close();
    toast(`Revoked ${name}`);
  }
  const dialog = modal("", `Revoke ${name}`, h("form", { class: "stack" }, confirmed.element, errors, h("div", {}, action("Revoke", errors, send, "danger"))));
}

/**
 * @param {Token} token
 * @param {() => void} done
 */
function tokenItem(token, done) {
  const { name, key, expires_at: expires } = token;
  const facts = [`jobs ${token.jobs.join(", ")}`, key && `key ${keyText(key)}`, `issued by ${token.created_by}`, expires ? `expires ${timeText(expires)} UTC` : "does not expire"];
  return h("li", { class: "tags" },
    h("strong", {}, name), token.rights.map((right) => badge("open", right)), h("span", { class: "muted" }, facts.filter(Boolean).join(" · ")),
    h("button", { class: "small end", "aria-label": `Revoke ${name}`, onclick: () => revoke(token, done) }, "Revoke"));
}

/** @param {() => void} done */
function issueForm(done) {
  const errors = h("div");
  const name = textInput("name", "", "a random one");
  const boxes = rights.map(([right]) => h("input", { type: "checkbox", name: right, checked: right === "read" }));
  const jobs = textInput("jobs", "", "usage, billing-*");
  const key = h("textarea", { name: "key", rows: 1, spellcheck: "false" });
  const lifetime = textInput("expires_in", "", "90d");
  async function issue() {
    const parts = key.value.split("\n").filter((line) => line.trim()).map(readKeyPart);
    const wanted = {
      name: name.value.trim() || undefined,
      rights: boxes.filter((box) => box.checked).map((box) => box.name),
      jobs: jobs.value.split(/[\s,]+/).filter(Boolean),
      key: parts.length ? parts : undefined,
      expires_in: lifetime.value.trim() || undefined,
    };
    /** @type {Token} */
    const token = await changing(call("v1/tokens", { method: "POST", body: JSON.stringify(wanted) }), "If the token is listed, revoke it and issue another.").finally(done);
    modal("", `The token ${token.name}`, caution("Copy it now. The server does not keep it, and cannot show it again."), copyable(token.token ?? ""));
  }
  return h("form", { class: "stack" },
    h("div", { class: "fields" },
      labelled("Name", name, "It is recorded with each change that the token makes."),
      labelled("Jobs", jobs, "Names with commas between them. * is all."),
      labelled("Key", key, "It then reads only this key. One part on each line."),
      labelled("Expires in", lifetime, "Empty for as long as the token in use.")),
    h("fieldset", { class: "actions" }, h("legend", {}, "Rights"), boxes.map((box, i) => checkable(rights[i][1], box))),
    errors,
    h("div", {}, action("Issue token", errors, issue, "primary")));
}

export function tokensView() {
  const reload = () => list.reload();
  /** @type {PagedList<Token>} */
  const list = new PagedList({
    async read(cursor) {
      /** @type {{tokens: Token[], next?: string}} */
      const page = await call("v1/tokens", { query: { cursor, limit: 100 } });
      return { items: page.tokens, next: page.next };
    },
    build: (token) => tokenItem(token, reload),
    none: empty("No tokens have been issued", "Those that the server was started with are not listed."),
  });
  reload();
  const isOpenServer = !session.caller?.name;
  return h("div", { class: "stack" },
    h("header", { class: "heading" }, h("h1", {}, "Tokens")),
    isOpenServer ? notice("This server lets everyone in, so it issues no tokens. Start it with ", h("code", {}, "--token"), " for that.") : card("Issue a token", issueForm(reload)),
    card("Issued tokens", list.element));
}
