// Shows the view that the address names. A view lives until its signal aborts.
import { createView } from "./create/page.js";
import { readAddress } from "./data/address.js";
import { may, session } from "./data/session.js";
import { jobView } from "./job/page.js";
import { rebuilder } from "./lib/async.js";
import { fill, find, h, update } from "./lib/dom.js";
import { stored } from "./lib/stored.js";
import { clock } from "./lib/time.js";
import { empty, loading } from "./lib/widgets.js";
import { jobsView } from "./views/jobs.js";
import { referenceView } from "./views/reference.js";
import { askForToken } from "./views/token.js";
import { tokensView } from "./views/tokens.js";

/** @typedef {{title: string, home: string, build: (signal: AbortSignal) => HTMLElement}} View */

const main = find("main");
/** A job's page follows the rest of its address by itself, so it is not built again for that. */
const rebuild = rebuilder(new AbortController().signal);

/** What stands in for a view while the caller is not known. */
function gate() {
  if (session.state === "locked") {
    askForToken();
    return empty("This server needs a token", h("button", { class: "primary", onclick: askForToken }, "Enter a token"));
  }
  return session.state === "offline" ? empty("The server does not answer", "The console keeps trying.") : loading();
}

/** @returns {View} */
function chooseView() {
  const { section, job } = readAddress();
  if (section === "api") return { title: "API", home: "#/api", build: referenceView };
  if (!session.caller) return { title: "Jobs", home: "", build: gate };
  if (section === "jobs" && job) return { title: job, home: "#/", build: (signal) => jobView(job, signal) };
  if (section !== "new" && section !== "tokens") return { title: "Jobs", home: "#/", build: jobsView };
  if (!may("admin")) return { title: "Not allowed", home: "", build: () => empty("This page needs a token with the right admin") };
  return section === "new" ? { title: "New job", home: "#/new", build: createView } : { title: "Tokens", home: "#/tokens", build: tokensView };
}

/** @param {string} home the address of the link that is current */
function showLinks(home) {
  /** @type {[string, string, boolean][]} */
  const links = [["#/", "Jobs", true], ["#/new", "New job", may("admin")], ["#/tokens", "Tokens", may("admin")], ["#/api", "API", true]];
  const offered = links.filter(([, , isOffered]) => isOffered);
  update(find(".top nav"), offered.map(([href, text]) => h("a", { href, "aria-current": href === home && "page" }, text)));
}

function route() {
  const view = chooseView();
  showLinks(view.home);
  const caller = view.home === "#/api" ? "" : (session.caller ?? session.state);
  rebuild([view.title, view.home, caller], (life) => {
    for (const dialog of document.querySelectorAll("dialog")) dialog.close();
    clock.use("UTC");
    document.title = `${view.title} · Errata`;
    main.focus({ preventScroll: true });
    fill(main, view.build(life));
    scrollTo(0, 0);
  });
}

function showSession() {
  const connection = find("#connection");
  connection.className = session.state;
  update(connection, h("span", {}, { connecting: "Connecting", live: "Live", offline: "Reconnecting", locked: "Locked" }[session.state]));
  const token = find("#token");
  token.hidden = !session.caller?.name && session.state !== "locked";
  update(token, session.caller ? [h("span", {}, "Token: "), session.caller.name] : "Token");
  route();
}

const theme = stored("localStorage", "theme");
const root = document.documentElement;
root.dataset.theme = theme.get();
find("#theme").onclick = () => {
  root.dataset.theme = getComputedStyle(root).colorScheme === "dark" ? "light" : "dark";
  theme.set(root.dataset.theme);
};
find("#token").onclick = askForToken;
addEventListener("hashchange", route);
session.changed.listen(showSession);
showSession();
session.start();
