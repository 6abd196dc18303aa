// Shows one customer's rows of the job "usage", and keeps them up to date. The page does not know who the customer is:
// its token has the key, and the server narrows the changelog to that.

/** @typedef {{key: string[], start: string, count: number, values: {tokens: string | null}}} UsageRow */

// Your application would write these two into the page. A fragment is never sent to a server.
const given = new URLSearchParams(location.hash.slice(1));
const server = given.get("server") ?? "http://127.0.0.1:8080";
const token = given.get("token") ?? "";

const state = /** @type {HTMLElement} */ (document.querySelector("#state"));
const body = /** @type {HTMLElement} */ (document.querySelector("tbody"));

/** The rows as of the last commit, by day and key. @type {Map<string, UsageRow>} */
const rows = new Map();
/** The changes of a commit that has not ended yet. @type {{before: UsageRow | null, after: UsageRow | null}[]} */
let pending = [];

/** @param {UsageRow} row */
const identity = (row) => JSON.stringify([row.start, row.key]);

/**
 * Keeps a sum as it is written, since a float would round it.
 * @param {string} name
 * @param {unknown} value
 * @param {{source?: string}} [written]
 */
function exactly(name, value, written) {
  return name === "tokens" && typeof value === "number" ? (written?.source ?? String(value)) : value;
}

function draw() {
  body.replaceChildren();
  const newestFirst = [...rows].sort(([a], [b]) => (a < b ? 1 : -1));
  for (const [, row] of newestFirst) {
    const line = body.appendChild(document.createElement("tr"));
    for (const text of [row.start.slice(0, 10), row.key[1], String(row.count), row.values.tokens]) {
      line.insertCell().textContent = text;
    }
  }
}

const changelog = new EventSource(`${server}/v1/jobs/usage/changelog?snapshot=true&access_token=${encodeURIComponent(token)}`);

changelog.addEventListener("change", (event) => pending.push(JSON.parse(event.data, exactly)));

changelog.addEventListener("commit", (event) => {
  if (JSON.parse(event.data).snapshot) rows.clear();
  for (const { before, after } of pending) {
    if (before) rows.delete(identity(before));
    if (after) rows.set(identity(after), after);
  }
  pending = [];
  draw();
});

// The browser connects again by itself, and is then sent the last commit that did not end, from its start.
changelog.addEventListener("open", () => {
  pending = [];
  state.textContent = "Live";
});

changelog.addEventListener("reset", () => {
  pending = [];
});

changelog.addEventListener("error", () => {
  const isRefused = changelog.readyState === EventSource.CLOSED;
  state.textContent = isRefused ? "This page has expired, and is no longer updated. Open it again from your account." : "Reconnecting…";
});
