/**
 * A text in the browser's storage, or in memory where storage is forbidden.
 * @param {"localStorage" | "sessionStorage"} area
 * @param {string} name
 */
export function stored(area, name) {
  let fallback = "";
  return {
    get() {
      try {
        return window[area].getItem(`errata.${name}`) ?? fallback;
      } catch {
        return fallback;
      }
    },
    /** @param {string} value */
    set(value) {
      try {
        window[area].setItem(`errata.${name}`, value);
      } catch {
        fallback = value;
      }
    },
  };
}
