import { parse } from "../lib/json.js";
import { jobPath, lines, request } from "./api.js";

/**
 * Yields whole commits until the connection ends, and null if the cursor cannot be served.
 * It reads with fetch, since EventSource would need the token in the URL.
 * @param {string} job
 * @param {string} after a position
 * @param {number} limit the most changes to keep of one commit
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<(Commit & {id: string}) | null>}
 */
export async function* commits(job, after, limit, signal) {
  const answer = await request(`${jobPath(job)}/changelog`, { query: { after }, signal });
  /** @type {Change[]} */
  let changes = [];
  let event = "";
  let id = "";
  for await (const batch of lines(answer)) {
    for (const line of batch) {
      if (line.startsWith("event: ")) event = line.slice(7);
      else if (line.startsWith("id: ")) id = line.slice(4);
      else if (!line.startsWith("data: ")) continue;
      else if (event === "change" && changes.length < limit) changes.push(parse(line.slice(6)));
      else if (event === "reset") return yield null;
      else if (event === "commit") {
        const marker = JSON.parse(line.slice(6));
        yield { id, version: marker.version, watermark: marker.watermark, total: marker.changes, changes };
        changes = [];
      }
    }
  }
}
