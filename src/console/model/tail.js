// The newest events of a topic, and the gaps between them. A tail outlives its view, and has a
// session of its own with a dropping policy, so that a busy topic does not delay the rest of the page.
import { explain, isTemporary, WampError } from "../wamp/errors.js";
import { payloadText } from "../wamp/payload.js";

export const ENTRIES_KEPT = 100;
const CHARACTERS_KEPT = 32 << 20;
const RETRY_MS = 2000;
const POLICY = { policy: "drop_oldest", max_events: 1000 };

/**
 * @typedef {import("../wamp/session.js").Session} Session
 * @typedef {{topic: string, match: string}} Target
 * @typedef {{time: number, topic: string, text: string}} Heard
 * @typedef {{time: number, reason: string, dropped: number | null}} Gap null if the number is unknown
 */

/** One run, from its start until it is stopped or refused. */
export class Tail {
  /** @type {"Connecting" | "Listening" | "Reconnecting" | "Stopped" | "Refused"} */
  state = "Connecting";
  /** The newest first. @type {(Heard | Gap)[]} */
  entries = [];
  heard = 0;
  skipped = 0;
  /** The gaps in which an unknown number of events was lost. */
  uncountedGaps = 0;
  /** Why it was refused or has ended. @type {unknown} */
  error;
  /** Why the realm's own policy applies, if it does. */
  policyRefusal = "";
  #characters = 0;
  /** @type {Session | undefined} */
  #session;

  /** @param {Target} target @param {() => Promise<Session>} openSession */
  constructor(target, openSession) {
    this.target = target;
    this.#run(openSession);
  }

  get isRunning() {
    return this.state !== "Stopped" && this.state !== "Refused";
  }

  stop() {
    if (this.isRunning) this.state = "Stopped";
    this.#session?.close();
  }

  /** @param {() => Promise<Session>} openSession */
  async #run(openSession) {
    while (this.isRunning) {
      const reason = await openSession()
        .then((session) => this.#listen(session))
        .catch((error) => error);
      this.#session?.close();
      if (!this.isRunning) return;
      if (!isTemporary(reason)) {
        this.state = this.state === "Connecting" ? "Refused" : "Stopped";
        this.error = reason;
        return;
      }
      if (this.state === "Listening") this.#addGap({ reason: "connection lost", dropped: null });
      this.state = "Reconnecting";
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }

  /** Resolves with the reason that no more events will come. @param {Session} session */
  async #listen(session) {
    this.#session = session;
    if (!this.isRunning) return undefined;
    this.policyRefusal = await session
      .ask("spillway.session.set_policy", POLICY)
      .then(() => "", explain);
    const { topic, match } = this.target;
    /** @type {(reason: WampError) => void} */
    let revoke = () => {};
    const revoked = new Promise((resolve) => (revoke = resolve));
    await session.subscribe("spillway.session.on_revoked", ({ args: [{ reason }] }) =>
      revoke(new WampError(reason, "The router has revoked this subscription.")),
    );
    await session.subscribe("spillway.session.on_gap", ({ args }) => this.#addGap(args[0]));
    await session.subscribe(topic, (event) => this.#addEvent(event.topic, event.payload()), match);
    if (this.isRunning) this.state = "Listening";
    return Promise.race([session.ended, revoked]);
  }

  /** @param {string} topic @param {import("../wamp/payload.js").Payload} payload */
  #addEvent(topic, payload) {
    ++this.heard;
    this.#add({ time: Date.now(), topic, text: payloadText(payload) });
  }

  /** @param {Omit<Gap, "time">} notice */
  #addGap({ reason, dropped }) {
    if (dropped === null) ++this.uncountedGaps;
    else this.skipped += dropped;
    this.#add({ time: Date.now(), reason, dropped });
  }

  /** @param {Heard | Gap} entry */
  #add(entry) {
    const { entries } = this;
    entries.unshift(entry);
    this.#characters += lengthOf(entry);
    while (entries.length > (this.#characters > CHARACTERS_KEPT ? 1 : ENTRIES_KEPT))
      this.#characters -= lengthOf(entries.splice(-1)[0]);
  }
}

/** @param {Heard | Gap} entry */
const lengthOf = (entry) => ("text" in entry ? entry.text.length : 0);
