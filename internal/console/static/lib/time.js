// Writes times in the zone that the view has chosen. The API's own are in UTC.

/** @param {string} zone */
const offsetFormat = (zone) => new Intl.DateTimeFormat("en-US", { timeZone: zone, timeZoneName: "longOffset" });

let format = offsetFormat("UTC");

export const clock = {
  zone: "UTC",

  /**
   * Chooses the zone. If the browser does not know it, times are in UTC.
   * The server, which writes downloads, takes only a zone's name, and in its proper case.
   * @param {string} zone
   */
  use(zone) {
    try {
      format = offsetFormat(zone);
      const proper = format.resolvedOptions().timeZone;
      if (/^[+-]/.test(proper)) throw new RangeError("An offset is no zone.");
      clock.zone = proper.toLowerCase() === zone.toLowerCase() ? proper : zone;
    } catch {
      clock.use("UTC");
    }
  },

  /**
   * Returns how many milliseconds the zone is ahead of UTC at a time.
   * @param {number} time
   */
  offsetAt(time) {
    const [, sign, hours = 0, minutes = 0, seconds = 0] = /([+-])(\d+):(\d+)(?::(\d+))?$/.exec(format.format(time)) ?? [];
    return (sign === "-" ? -1000 : 1000) * (3600 * Number(hours) + 60 * Number(minutes) + Number(seconds));
  },
};

/**
 * Writes a time without the parts at its end that are zero.
 * @param {string | number | null | undefined} time
 */
export function timeText(time) {
  if (time === null || time === undefined) return "none yet";
  const instant = new Date(time).getTime();
  const local = new Date(instant + clock.offsetAt(instant)).toISOString();
  return local.replace("T", " ").replace(/(:00)?\.000Z$|Z$/, "");
}

/** @param {RowName} row */
export function spanText({ start, end, ids }) {
  const first = timeText(start);
  const last = timeText(end);
  if (ids) return first;
  const [day] = first.split(" ");
  if (first.endsWith(" 00:00") && last.endsWith(" 00:00")) return `${day} → ${last.split(" ")[0]}`;
  return `${first} → ${last.replace(`${day} `, "")}`;
}
