// What the console follows whichever view is open: whether the router answers, the realm's totals,
// and what became of the cluster's nodes.
import { isForbidden } from "../wamp/errors.js";
import { LOSS_HOLD_MS } from "./trends.js";

export const HISTORY_MS = 300_000;
const SAMPLE_MS = 1000;
// After so many seconds without an answer the data is stale, and then the connection counts as lost.
const STALE_SECONDS = 3;
const LOST_SECONDS = 60;
const MOST_NODE_CHANGES = 20;

/**
 * The result of spillway.realm.stats.
 * @typedef {object} Stats
 * @property {number} uptime_ms
 * @property {number} sessions
 * @property {number} parked_sessions
 * @property {number} stalled_sessions
 * @property {number} publications
 * @property {number} events
 * @property {number} calls
 * @property {number} dropped
 * @property {number} evictions
 * @property {{burst: number, transport: number}} backlogs of connected sessions only
 * @property {number} queued_events parked sessions' too
 * @property {{used: number, budget: number}} memory an event that many backlogs hold counts once
 * @property {{used: number, budget: number}} disk likewise
 */
/**
 * @typedef {Record<"publications" | "events" | "calls" | "dropped", number>} Rates per second
 * @typedef {{stats: Stats, rates: Rates}} Sample
 * @typedef {{node: string, state: string, time: number}} NodeChange
 */

/** Dispatches "change" whenever it has news, and every second while its data is stale. */
export class Monitor extends EventTarget {
  /** The oldest first. @type {Sample[]} */
  samples = [];
  /** @type {Stats | undefined} */
  stats;
  /** Why the last request for `stats` failed. @type {unknown} */
  statsError;
  /** The newest first. @type {NodeChange[]} */
  nodeChanges = [];
  /** Why there are no `nodeChanges`. @type {unknown} */
  nodesError;
  /** For how long the router has been silent, once that makes the data stale. Else 0. */
  staleMs = 0;
  #session;

  /** @param {import("../wamp/session.js").Session} session */
  constructor(session) {
    super();
    this.#session = session;
    this.#sampleWhileJoined();
    session
      .subscribe("spillway.cluster.on_node", ({ args: [{ node, state }] }) => {
        this.nodeChanges.unshift({ node, state, time: Date.now() });
        this.nodeChanges.splice(MOST_NODE_CHANGES);
      })
      .catch((error) => (this.nodesError = error));
  }

  /** How many events the realm has dropped in the last few seconds. */
  get recentlyDropped() {
    const { stats } = this;
    if (!stats) return 0;
    const since = stats.uptime_ms - (LOSS_HOLD_MS - 2 * SAMPLE_MS);
    const before = this.samples.find((sample) => sample.stats.uptime_ms >= since);
    return stats.dropped - (before?.stats ?? stats).dropped;
  }

  async #sampleWhileJoined() {
    while (!this.#session.end) {
      const alarm = this.#startAlarm();
      try {
        this.#record(await this.#session.ask("spillway.realm.stats"));
        this.statsError = undefined;
      } catch (error) {
        this.statsError = error;
      }
      clearInterval(alarm);
      this.#announce(0);
      // A refusal also shows that the router is alive, but the router may log each one.
      const rest = isForbidden(this.statsError) ? 10 * SAMPLE_MS : SAMPLE_MS;
      await new Promise((resolve) => setTimeout(resolve, rest));
    }
  }

  // It counts its own ticks, so that a browser that has slept does not blame the router.
  #startAlarm() {
    const asked = Date.now();
    let seconds = 0;
    return setInterval(() => {
      if (++seconds >= LOST_SECONDS) this.#session.abandon();
      else if (seconds >= STALE_SECONDS) this.#announce(Date.now() - asked);
    }, 1000);
  }

  /** @param {Stats} stats */
  #record(stats) {
    const before = this.stats;
    this.stats = stats;
    if (!before || stats.uptime_ms <= before.uptime_ms) return;
    const seconds = (stats.uptime_ms - before.uptime_ms) / 1000;
    const rate = (/** @type {keyof Rates} */ name) => (stats[name] - before[name]) / seconds;
    const rates = {
      publications: rate("publications"),
      events: rate("events"),
      calls: rate("calls"),
      dropped: rate("dropped"),
    };
    this.samples = this.samples.filter(
      (old) => stats.uptime_ms - old.stats.uptime_ms <= HISTORY_MS,
    );
    this.samples.push({ stats, rates });
  }

  /** @param {number} staleMs */
  #announce(staleMs) {
    this.staleMs = staleMs;
    this.dispatchEvent(new Event("change"));
  }
}
