import { call, hasStatus, tokens } from "../data/api.js";
import { h } from "../lib/dom.js";
import { action, modal } from "../lib/widgets.js";

export function askForToken() {
  if (document.querySelector("dialog.token")) return;
  const errors = h("div");
  const input = h("input", { type: "password", autocomplete: "off", autofocus: true });
  /** @param {string} token */
  function use(token) {
    tokens.current.set(token);
    dialog.close();
    tokens.changed.notify();
  }
  async function check() {
    const previous = tokens.current.get();
    tokens.current.set(input.value.trim());
    await call("v1/jobs", { query: { limit: 1 } }).catch((error) => {
      tokens.current.set(previous);
      throw hasStatus(error, 401) ? new Error("The server does not know this token.") : error;
    });
    use(input.value.trim());
  }
  const dialog = modal("token", "Access token", h("form", { class: "stack" },
    h("p", { class: "muted" }, "A read token shows everything. A write token also corrects events, and the admin token also creates jobs. Only this tab keeps it."),
    h("label", { class: "field" }, "Token", input),
    errors,
    h("div", { class: "actions" },
      action("Use token", errors, check, "primary"),
      tokens.current.get() && action("Forget token", errors, async () => use("")))));
}
