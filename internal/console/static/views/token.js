// The dialog that shows the token in use, and takes another.
import { session } from "../data/session.js";
import { modal } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { keyText } from "../lib/format.js";
import { clock, timeText } from "../lib/time.js";
import { action, button, hint, labelled, stat } from "../lib/widgets.js";

/** @param {Token} token */
function describe({ name, rights, jobs, key, expires_at: expires }) {
  return h("dl", { class: "stats compact card" },
    stat("In use", name),
    stat("Rights", rights.join(", ")),
    stat("Jobs", jobs.join(", ")),
    key && stat("Key", keyText(key)),
    expires && stat(`Expires (${clock.zone})`, timeText(expires)));
}

export function askForToken() {
  if (document.querySelector("dialog.token[open]")) return;
  const { caller } = session;
  const errors = h("div");
  const input = h("input", { type: "password", autocomplete: "off" });
  async function use() {
    await session.useToken(input.value.trim());
    dialog.close();
  }
  const dialog = modal("token", "Access token", h("form", { class: "stack" },
    caller && describe(caller),
    labelled(caller ? "Another token" : "Token", input),
    hint("The console offers what the token may do. Only this tab keeps it."),
    errors,
    h("div", { class: "actions" }, action("Use token", errors, use, "primary"), caller && button("Forget token", session.forgetToken))));
}
