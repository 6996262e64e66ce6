// What the console follows whichever view is open: the realm's totals, who fell behind, and what
// became of the cluster's nodes.
import { isError, isForbidden, Notice } from "../parts/messages.js";

export const HISTORY_MS = 300_000;
const SAMPLE_MS = 1000;
const LATE_MS = 5000;
const MOST_EPISODES = 50;
const MOST_NODE_CHANGES = 20;

/**
 * The result of spillway.realm.stats.
 * @typedef {object} Stats
 * @property {number} uptime_ms
 * @property {number} sessions
 * @property {number} slow_sessions
 * @property {number} parked_sessions
 * @property {number} publications
 * @property {number} events
 * @property {number} calls
 * @property {number} dropped
 * @property {number} evictions
 * @property {{burst: number, transport: number}} backlogs of connected sessions only
 * @property {number} queued_events parked sessions' too, as are the bytes
 * @property {number} queued_bytes
 * @property {number} spilled_bytes
 * @property {{used: number, budget: number}} memory
 * @property {{used: number, budget: number}} disk
 */
/**
 * @typedef {Record<"publications" | "events" | "calls" | "dropped", number>} Rates per second
 * @typedef {{stats: Stats, rates: Rates}} Sample
 */
/**
 * From on_slow until the backlog's end.
 * @typedef {object} Episode
 * @property {number} session
 * @property {number} began
 * @property {string} cause
 * @property {string} limit
 * @property {{at: number, how: "recovered" | "evicted" | "left", dropped?: number}} [end]
 */
/** @typedef {{node: string, state: string, time: number}} NodeChange */

/** Dispatches "change" whenever it has news. */
export class Monitor extends EventTarget {
  /** The oldest first. @type {Sample[]} */
  samples = [];
  /** The newest first. @type {Episode[]} */
  episodes = [];
  /** The newest first. @type {NodeChange[]} */
  nodeChanges = [];
  /** @type {Stats | undefined} */
  stats;
  /** Whether the router is taking too long to answer. */
  isLate = false;
  statsNotice = new Notice();
  episodesNotice = new Notice();
  nodesNotice = new Notice();
  /** @type {number[]} */
  #unnamed = [];
  #session;
  #names;

  /** @param {import("../wamp/session.js").Session} session @param {import("./names.js").Names} names */
  constructor(session, names) {
    super();
    this.#session = session;
    this.#names = names;
    this.#sampleWhileJoined();
    Promise.all([
      session.subscribe("spillway.session.on_slow", ({ args }) => this.#begin(args[0])),
      session.subscribe("spillway.session.on_recovered", ({ args }) =>
        this.#end(args[0], "recovered"),
      ),
      session.subscribe("spillway.session.on_evicted", ({ args }) => this.#end(args[0], "evicted")),
    ]).catch((error) => this.episodesNotice.show(error));
    session
      .subscribe("spillway.cluster.on_node", ({ args: [{ node, state }] }) => {
        this.nodeChanges = [
          { node, state, time: Date.now() },
          ...this.nodeChanges.slice(0, MOST_NODE_CHANGES - 1),
        ];
      })
      .catch((error) => this.nodesNotice.show(error));
  }

  /**
   * @param {{session: number, dropped?: number}} event
   * @param {NonNullable<Episode["end"]>["how"]} how
   */
  #end({ session, dropped }, how) {
    const episode = this.episodes.find((one) => one.session === session);
    if (episode && (episode.end?.how ?? "left") === "left") {
      episode.end = { at: Date.now(), how, dropped };
    }
  }

  /** @param {{session: number, cause: string, limit: string}} event */
  #begin({ session, cause, limit }) {
    this.episodes.unshift({ session, cause, limit, began: Date.now() });
    this.episodes.splice(MOST_EPISODES);
    this.#unnamed = [session, ...this.#unnamed.slice(0, MOST_EPISODES)];
  }

  async #sampleWhileJoined() {
    let isJoined = true;
    this.#session.ended.then(() => (isJoined = false));
    while (isJoined) {
      const alarm = setTimeout(() => this.#announce(true), LATE_MS);
      let rest = SAMPLE_MS;
      try {
        this.#record(await this.#session.ask("spillway.realm.stats"));
        this.statsNotice.clear();
      } catch (error) {
        this.statsNotice.show(error);
        if (isForbidden(error)) rest *= 10;
      }
      clearTimeout(alarm);
      await this.#reviewEpisodes();
      this.#announce(false);
      await new Promise((resolve) => setTimeout(resolve, rest));
    }
  }

  // Asking after these few is cheaper than hearing of every session that leaves the realm.
  async #reviewEpisodes() {
    await this.#names.learn(this.#unnamed.splice(0));
    const review = async (/** @type {Episode} */ { session }) => {
      try {
        await this.#session.ask("spillway.session.backlog", { session });
      } catch (error) {
        if (isError(error, "wamp.error.no_such_session")) this.#end({ session }, "left");
      }
    };
    await Promise.all(this.episodes.filter(({ end }) => !end).map(review));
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

  /** @param {boolean} isLate */
  #announce(isLate) {
    this.isLate = isLate;
    this.dispatchEvent(new Event("change"));
  }
}
