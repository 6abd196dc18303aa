// Follows the changelog at a URL, and prints each event as a line of JSON.
// Reconnecting and resuming are left to the package.
import { EventSource } from "eventsource";

/**
 * @param {string} name
 * @param {string} [id]
 * @param {unknown} [data]
 */
function print(name, id, data) {
  console.log(JSON.stringify({ name, id, data }));
}

const source = new EventSource(process.argv[2]);
for (const name of ["change", "commit", "reset"]) {
  source.addEventListener(name, (event) => print(name, event.lastEventId, JSON.parse(event.data)));
}
source.addEventListener("error", (event) => {
  if (source.readyState === EventSource.CLOSED) {
    console.error(`gave up: ${event.message}`);
    process.exitCode = 1;
  } else {
    print("dropped");
  }
});
