// The answer to "is my subscriber slow, or was it a burst?", in a headline and a sentence.
import { bytes, count, duration, plural } from "./format.js";

// A healthy socket blocks for a moment too. `cause` looks back this far.
const SETTLED_MS = 1000;

/**
 * @typedef {import("../views/backlogs.js").Backlog} Backlog
 * @typedef {import("./monitor.js").Episode} Episode
 * @typedef {{tone: import("../parts/dom.js").Tone, headline: string, detail: string}} Verdict
 */

/**
 * @param {object} facts
 * @param {Backlog[]} facts.backlogs the largest, in order
 * @param {Backlog[]} [facts.earlier] the same, at the last look
 * @param {number} [facts.blocked] how many in all have the cause `transport`
 * @param {number} [facts.parked] how many are parked: those are away, and not slow
 * @param {Episode} [facts.lastEpisode]
 * @param {(session: number) => string} facts.nameOf
 * @param {number} facts.now
 * @returns {Verdict}
 */
export function judge({ backlogs, earlier = [], blocked = 0, parked = 0, lastEpisode, nameOf, now }) {
  const before = (/** @type {Backlog} */ { session }) =>
    earlier.find((one) => one.session === session);
  const waiting = backlogs.filter(({ cause }) => cause !== "none");
  const behind = waiting.filter((backlog) => isBehind(backlog, before(backlog)));
  const slow = behind.filter((backlog) => !isCatchingUp(backlog, before(backlog)));
  if (slow.length > 0) {
    // The list is cut off, so where all in it are slow, the realm's own count is the better one.
    const number = slow.length === backlogs.length ? Math.max(blocked, slow.length) : slow.length;
    const name = nameOf(slow[0].session);
    return {
      tone: "bad",
      headline:
        number === 1
          ? `A subscriber is slow: ${name}`
          : `${count(number)} subscribers are slow, and ${name} is furthest behind`,
      detail: `It is not a burst: its connection does not take what is sent. ${sizeOf(slow[0])}`,
    };
  }
  if (behind.length > 0) {
    return {
      tone: "warn",
      headline: `A subscriber is catching up: ${nameOf(behind[0].session)}`,
      detail: `Its connection sets the pace, and its backlog is shrinking. ${sizeOf(behind[0])}`,
    };
  }
  const burst = waiting.find(({ cause }) => cause === "burst");
  if (burst) {
    return {
      tone: "warn",
      headline: "A burst: no subscriber is slow",
      detail: `Events came faster than the router could send them, and ${nameOf(burst.session)} takes them as they are sent. ${sizeOf(burst)}`,
    };
  }
  if (waiting.length > 0) {
    return {
      tone: "warn",
      headline: "A brief backlog",
      detail: `${nameOf(waiting[0].session)} is less than a second behind. ${sizeOf(waiting[0])}`,
    };
  }
  const past = lastEpisode?.end ? ` ${recall(lastEpisode, lastEpisode.end, nameOf, now)}` : "";
  const present =
    parked === 0
      ? "No session has a backlog."
      : `No connected session has a backlog. Events are kept for ${plural(parked, "parked session")}.`;
  return {
    tone: "good",
    headline: "Every subscriber is keeping up",
    detail: `${present}${past}`,
  };
}

/**
 * A dropping policy keeps a slow session's backlog young, so fresh drops count as age does.
 * @param {Backlog} backlog
 * @param {Backlog} [before]
 */
function isBehind({ cause, oldest_ms: age, dropped }, before) {
  return cause === "transport" && (age >= SETTLED_MS || dropped > (before?.dropped ?? 0));
}

/** @param {Backlog} backlog @param {Backlog} [before] */
function isCatchingUp({ queued_events: queued, dropped }, before) {
  return before !== undefined && queued < before.queued_events && dropped === before.dropped;
}

/** @param {Backlog} backlog */
function sizeOf(backlog) {
  const disk = backlog.spilled_bytes > 0 ? ", spilling to disk" : "";
  const dropped = backlog.dropped > 0 ? `${count(backlog.dropped)} dropped` : "none dropped";
  const size = `${plural(backlog.queued_events, "event")} (${bytes(backlog.queued_bytes)}${disk})`;
  return `${size} waiting for up to ${duration(backlog.oldest_ms)}, ${dropped}.`;
}

/**
 * @param {Episode} episode
 * @param {NonNullable<Episode["end"]>} end
 * @param {(session: number) => string} nameOf
 * @param {number} now
 */
function recall({ session, cause, began }, end, nameOf, now) {
  const what =
    cause === "burst" ? `a burst to ${nameOf(session)}` : `${nameOf(session)} reading too slowly`;
  const outcome = {
    recovered: `It caught up in ${duration(end.at - began)}.`,
    evicted: "It was evicted.",
    left: "It has left.",
  }[end.how];
  return `The last one, ${duration(now - began)} ago, was ${what}. ${outcome}`;
}
