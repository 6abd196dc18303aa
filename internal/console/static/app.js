// Routes by the URL's fragment. A view lives until its signal aborts.
import { tokens } from "./data/api.js";
import { jobs } from "./data/jobs.js";
import { jobView } from "./job/page.js";
import { fill, find } from "./lib/dom.js";
import { stored } from "./lib/stored.js";
import { createView } from "./views/create.js";
import { jobsView } from "./views/jobs.js";
import { referenceView } from "./views/reference.js";
import { askForToken } from "./views/token.js";

const main = find("main");
let view = new AbortController();
let shown = "";

function route() {
  const [, section = "", name = ""] = location.hash.split("/");
  if (shown === `${section}/${name}`) return; // a job's page follows its own tabs
  shown = `${section}/${name}`;
  view.abort();
  view = new AbortController();
  const [title, home, content] =
    section === "jobs" && name ? [name, "#/", jobView(name, view.signal)]
    : section === "new" ? ["New job", "#/new", createView()]
    : section === "api" ? ["API", "#/api", referenceView()]
    : ["Jobs", "#/", jobsView(view.signal)];
  document.title = `${title} · Errata`;
  for (const link of document.querySelectorAll(".top nav a")) link.ariaCurrent = link.getAttribute("href") === home ? "page" : null;
  fill(main, content);
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
}

jobs.changed.listen(() => {
  const connection = find("#connection");
  if (connection.className === jobs.state) return;
  connection.className = jobs.state;
  fill(connection, { connecting: "Connecting", live: "Live", offline: "Reconnecting", locked: "Locked" }[jobs.state]);
  if (jobs.state === "locked" && !shown.startsWith("api")) askForToken();
});

tokens.changed.listen(() => {
  shown = "";
  route();
});

const theme = stored("localStorage", "theme");
const root = document.documentElement;
root.dataset.theme = theme.get();
find("#theme").onclick = () => {
  root.dataset.theme = getComputedStyle(root).colorScheme === "dark" ? "light" : "dark";
  theme.set(root.dataset.theme);
};
find("#token").onclick = askForToken;
addEventListener("hashchange", route);
route();
jobs.poll();
