// Figures and times as people read them.

const whole = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} value */
export const count = (value) => whole.format(value);
/** @param {number} value */
export const compact = (value) => short.format(value < 100 ? Math.round(value * 10) / 10 : value);
/** @param {number} value @param {string} noun */
export const plural = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
/** @param {number} time in milliseconds since 1970 */
export const clock = (time) => new Date(time).toTimeString().slice(0, 8);
/** The time of day, after the date unless that is today's. @param {number} time as for `clock` */
export function moment(time) {
  const date = new Date(time).toLocaleDateString();
  return date === new Date().toLocaleDateString() ? clock(time) : `${date} ${clock(time)}`;
}

/** @param {number} value */
export function bytes(value) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(value, 1)) / 10), units.length - 1);
  const scaled = value / 1024 ** power;
  return `${Number(scaled.toFixed(scaled < 100 ? 1 : 0))} ${units[power]}`;
}

/** @param {number} ms */
export function duration(ms) {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 10_000) return `${(ms / 1000).toFixed(1)} s`;
  if (ms < 120_000) return `${Math.round(ms / 1000)} s`;
  return ms < 7_200_000 ? `${Math.round(ms / 60_000)} min` : `${Math.round(ms / 3_600_000)} h`;
}

/** The line under a list that the router cuts off at `limit`. @param {number} rows @param {string} noun @param {number} limit */
export function tally(rows, noun, limit) {
  if (rows === 0) return "";
  return rows < limit
    ? `${plural(rows, noun)}.`
    : `The first ${plural(rows, noun)}. There may be more.`;
}
