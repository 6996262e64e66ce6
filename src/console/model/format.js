// Figures and payloads as people read them.

const whole = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });
const LONGEST_PAYLOAD = 2000;

/** @param {number} value */
export const count = (value) => whole.format(value);
/** @param {number} value */
export const compact = (value) => short.format(value < 100 ? Math.round(value * 10) / 10 : value);
/** @param {number} value @param {string} noun */
export const plural = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
/** @param {number} time in milliseconds since 1970 */
export const clock = (time) => new Date(time).toTimeString().slice(0, 8);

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

/** @param {import("../wamp/session.js").Payload} payload */
export function payloadText({ args, kwargs }) {
  const parts = Object.keys(kwargs).length > 0 ? [...args, kwargs] : args;
  const text = parts.map((part) => JSON.stringify(part)).join(", ");
  if (text.length <= LONGEST_PAYLOAD) return text;
  return `${text.slice(0, LONGEST_PAYLOAD)}… (${count(text.length)} characters in all)`;
}

/**
 * As JSON.parse, but an integer that a double would round keeps its digits for JSON.stringify, in a
 * browser that can do that.
 * @param {string} text
 * @returns {any}
 */
export function parseJson(text) {
  const { rawJSON } = /** @type {{rawJSON?: (text: string) => unknown}} */ (JSON);
  if (!rawJSON || !/\d{17}|9\d{15}/.test(text)) return JSON.parse(text);
  /** @param {string} _key @param {unknown} value @param {{source: string}} [context] */
  const revive = (_key, value, context) =>
    context && typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER
      ? rawJSON(context.source)
      : value;
  return JSON.parse(text, revive);
}
