// Tells what state each subscriber is in, from a series of looks at its backlog. One look is not
// enough: a slow reader's backlog rises and falls with its socket's buffer, and a dropping policy
// keeps a stalled reader's backlog short and young.

// A healthy socket blocks for a moment too. `cause` looks back this far.
const BLOCKED_MS = 1000;
// A subscriber stays slow, or losing, until it has given no sign of that for so long.
const SLOW_HOLD_MS = 3000;
export const LOSS_HOLD_MS = 5000;
// It is catching up once its backlog has set so many new lows, each soon after the last.
const LOWS_TO_CATCH_UP = 5;
const LOW_PATIENCE_MS = 12_000;
// After a longer break between two looks, the earlier one says nothing about the present.
const FORGET_MS = 15_000;

/**
 * An item of spillway.session.slowest.
 * @typedef {object} Backlog
 * @property {number} session
 * @property {number} sent
 * @property {number} queued_events
 * @property {number} queued_bytes
 * @property {number} spilled_bytes
 * @property {number} dropped
 * @property {number} oldest_ms
 * @property {string} cause
 * @property {string} policy
 * @property {boolean} stalled whether it leaves the router's checkpoints unanswered
 * @property {number | null} unconfirmed
 * @property {number | null} unconfirmed_ms
 * @property {number} received
 * @property {number} received_bytes
 * @property {number} received_per_s
 * @property {boolean} throttled
 * @property {number} rate_limited_ms
 */
/**
 * @typedef {"slow" | "catching up" | "burst" | "brief backlog" | "keeping up"} State
 * @typedef {Backlog & {state: State, isLosing: boolean}} Assessed
 */

class Trend {
  seenAt = 0;
  /** @type {Backlog | undefined} */
  #last;
  #slowAt = -Infinity;
  #lostAt = -Infinity;
  #peak = 0;
  #low = 0;
  #lows = 0;
  #lowAt = 0;

  /** @param {Backlog} backlog @param {number} now @returns {Assessed} */
  assess(backlog, now) {
    const wasSlow = this.seenAt - this.#slowAt < SLOW_HOLD_MS;
    if (this.#isLosing(backlog)) this.#lostAt = now;
    const isLosing = now - this.#lostAt < LOSS_HOLD_MS;
    const isBlocked = backlog.cause === "transport";
    if (
      backlog.stalled ||
      (isBlocked && (wasSlow || isLosing || backlog.oldest_ms >= BLOCKED_MS)) ||
      (wasSlow && isLosing)
    ) {
      this.#slowAt = now;
    }
    const isSlow = now - this.#slowAt < SLOW_HOLD_MS;
    this.#followSize(backlog.queued_events, now, !isSlow || isLosing);
    [this.#last, this.seenAt] = [backlog, now];

    /** @type {State} */
    let state = "keeping up";
    if (isSlow) state = this.#lows >= LOWS_TO_CATCH_UP ? "catching up" : "slow";
    else if (backlog.cause !== "none") state = isBlocked ? "brief backlog" : "burst";
    return { ...backlog, state, isLosing };
  }

  /** @param {Backlog} backlog */
  #isLosing({ cause, dropped, policy, sent }) {
    const last = this.#last;
    if (!last) return cause === "transport" && dropped > 0 && policy !== "notify";
    // On a quiet topic the losses are far apart. They go on for as long as it reads nothing.
    const wasLosing = this.#lostAt === this.seenAt;
    return dropped > last.dropped || (wasLosing && cause === "transport" && sent === last.sent);
  }

  /** @param {number} size @param {number} now @param {boolean} startsAfresh */
  #followSize(size, now, startsAfresh) {
    if (startsAfresh || size > this.#peak || now - this.#lowAt > LOW_PATIENCE_MS) {
      [this.#peak, this.#low, this.#lows, this.#lowAt] = [size, size, 0, now];
    } else if (size < this.#low) {
      [this.#low, this.#lows, this.#lowAt] = [size, this.#lows + 1, now];
    }
  }
}

export class Trends {
  /** @type {Map<number, Trend>} */
  #bySession = new Map();

  /** @param {Backlog[]} backlogs @param {number} now in milliseconds, on a steady clock */
  assess(backlogs, now) {
    for (const [session, trend] of this.#bySession) {
      if (now - trend.seenAt > FORGET_MS) this.#bySession.delete(session);
    }
    return backlogs.map((backlog) => {
      const trend = this.#bySession.get(backlog.session) ?? new Trend();
      this.#bySession.set(backlog.session, trend);
      return trend.assess(backlog, now);
    });
  }
}

/** @param {Assessed} backlog */
export const needsAttention = ({ state, isLosing }) => state !== "keeping up" || isLosing;
