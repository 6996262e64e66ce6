// The answer to "is my subscriber slow, or was it a burst?", in a headline and a sentence.
import { bytes, count, duration, plural } from "./format.js";

/**
 * @typedef {import("./trends.js").Assessed} Assessed
 * @typedef {{tone: import("../parts/dom.js").Tone, headline: string, detail: string}} Verdict
 */
/**
 * @typedef {object} Facts
 * @property {Assessed[]} backlogs the largest, in order
 * @property {(session: number) => string} nameOf
 * @property {number} [blocked] how many in all are blocked or stalled
 * @property {number} [parked] how many are parked: those are away, and not slow
 * @property {number} [dropped] how many events the realm has dropped in the last few seconds
 */

/** The worst that is true. @param {Facts} facts @returns {Verdict} */
export function judge(facts) {
  return slowness(facts) ?? loss(facts) ?? waiting(facts) ?? allWell(facts);
}

/** @param {number} silentMs @returns {Verdict} */
export const staleVerdict = (silentMs) => ({
  tone: "warn",
  headline: "The data is stale",
  detail: `The router has not answered for ${duration(silentMs)}. This page shows what it last said.`,
});

/** @param {Facts} facts @returns {Verdict | undefined} */
function slowness({ backlogs, blocked = 0, nameOf }) {
  const slow = backlogs.filter(({ state }) => state === "slow");
  if (slow.length === 0) return undefined;
  // The list is cut off, so where all in it are slow, the realm's own count is the better one.
  const number = slow.length === backlogs.length ? Math.max(blocked, slow.length) : slow.length;
  const losing = slow.filter(({ isLosing }) => isLosing);
  const worst = losing[0] ?? slow[0];
  const name = nameOf(worst.session);
  let headline = `A subscriber is slow${worst.isLosing ? ", and losing events" : ""}: ${name}`;
  if (number > 1) {
    const others = losing.length > 1 ? ` and ${plural(losing.length - 1, "other")} are` : " is";
    const what = worst.isLosing ? `${others} losing events` : " is furthest behind";
    headline = `${count(number)} subscribers are slow, and ${name}${what}`;
  }
  const detail = `Its connection does not take what is sent, so this is not a burst. ${sizeOf(worst)}`;
  return { tone: "bad", headline, detail };
}

/** @param {Facts} facts @returns {Verdict | undefined} */
function loss({ backlogs, dropped = 0, nameOf }) {
  const losing = backlogs.find(({ isLosing }) => isLosing);
  if (losing) {
    const why = ["notify", "disconnect"].includes(losing.policy)
      ? "The router could not deliver them, and its gap notices say why."
      : `Its backlog has passed a limit of its policy, ${losing.policy}.`;
    return {
      tone: "bad",
      headline: `A subscriber is losing events: ${nameOf(losing.session)}`,
      detail: `${why} ${sizeOf(losing)}`,
    };
  }
  if (dropped === 0) return undefined;
  return {
    tone: "warn",
    headline: "Events were dropped just now",
    detail: `The router has dropped ${plural(dropped, "event")} in the last few seconds. The Sessions view shows whose they were: the session may be parked, or have ended.`,
  };
}

/** @param {Facts} facts @returns {Verdict | undefined} */
function waiting({ backlogs, nameOf }) {
  /** @type {[import("./trends.js").State, (name: string) => [string, string]][]} */
  const wordings = [
    [
      "catching up",
      (name) => [
        `A subscriber is catching up: ${name}`,
        "Its connection sets the pace, and its backlog is shrinking.",
      ],
    ],
    [
      "burst",
      (name) => [
        "A burst: no subscriber is slow",
        `Events came faster than the router could send them, and ${name} takes them as they are sent.`,
      ],
    ],
    ["brief backlog", (name) => ["A brief backlog", `${name} is less than a second behind.`]],
  ];
  for (const [wanted, word] of wordings) {
    const backlog = backlogs.find(({ state }) => state === wanted);
    if (!backlog) continue;
    const [headline, detail] = word(nameOf(backlog.session));
    return { tone: "warn", headline, detail: `${detail} ${sizeOf(backlog)}` };
  }
  return undefined;
}

/** @param {Facts} facts @returns {Verdict} */
function allWell({ parked = 0 }) {
  const detail =
    parked === 0
      ? "No session has a backlog."
      : `No connected session has a backlog. Events are kept for ${plural(parked, "parked session")}.`;
  return { tone: "good", headline: "Every subscriber is keeping up", detail };
}

/** @param {Assessed} backlog */
function sizeOf(backlog) {
  const { queued_events: queued, unconfirmed, unconfirmed_ms: silentMs, dropped } = backlog;
  const lost = dropped > 0 ? `has lost ${count(dropped)}` : "has lost none";
  if (queued > 0) {
    const disk = backlog.spilled_bytes > 0 ? ", spilling to disk" : "";
    const size = `${plural(queued, "event")} (${bytes(backlog.queued_bytes)}${disk})`;
    return `It is ${size} and ${duration(backlog.oldest_ms)} behind, and ${lost}.`;
  }
  if (backlog.stalled && unconfirmed && silentMs) {
    return `It has left ${plural(unconfirmed, "event")} unconfirmed for up to ${duration(silentMs)}, and ${lost}.`;
  }
  return `It has no events waiting at this moment, and ${lost}.`;
}
