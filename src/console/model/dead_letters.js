// One page of a queue's dead letters. A letter that the operator has dealt with keeps its place on
// the page, so that no other row slides under the pointer.
import { itemsOf, membersOf } from "../wamp/json_text.js";
import { payloadText } from "../wamp/payload.js";

export const PAGE_SIZE = 50;

/**
 * @typedef {{stream: string, queue: string}} QueueName
 * @typedef {object} Letter
 * @property {number} sequence
 * @property {string} topic
 * @property {number} time_ms
 * @property {number} attempt
 * @property {string} text its payload
 * @property {string} [outcome] what the operator's action has come to
 */

const UNDER_WAY = "Working…";
const OUTCOMES = { requeue: "Requeued", discard: "Discarded" };

export class DeadLetterPage {
  /** By sequence. @type {Letter[]} */
  letters = [];
  hasMore = false;
  #session;
  #name;
  #after;
  // It counts the starts and ends of actions, since a list that overlaps one may be out of date.
  #changes = 0;

  /**
   * @param {import("../wamp/session.js").Session} session
   * @param {QueueName} name
   * @param {number} after the page begins after this sequence
   */
  constructor(session, name, after) {
    this.#session = session;
    this.#name = name;
    this.#after = after;
  }

  async refresh() {
    const changes = this.#changes;
    const dead = await this.#read(this.#after, PAGE_SIZE);
    // The router also cuts a list short by its size in bytes, so only asking tells if there is more.
    const last = dead.at(-1);
    const hasMore = last !== undefined && (await this.#read(last.sequence, 1)).length > 0;
    if (changes !== this.#changes) return;
    const bySequence = new Map();
    const settled = this.letters.filter(({ outcome }) => outcome);
    const busy = settled.filter(({ outcome }) => outcome === UNDER_WAY);
    // One that was requeued and has died again can be dealt with again.
    for (const letter of [...settled, ...dead, ...busy]) bySequence.set(letter.sequence, letter);
    this.letters = [...bySequence.values()].sort((one, other) => one.sequence - other.sequence);
    this.hasMore = hasMore;
  }

  /** Does nothing to a letter that has an outcome already. @param {"requeue" | "discard"} verb @param {number} sequence */
  async settle(verb, sequence) {
    const letter = this.letters.find((one) => one.sequence === sequence);
    if (!letter || letter.outcome) return;
    letter.outcome = UNDER_WAY;
    ++this.#changes;
    try {
      const wasDead = await this.#session.ask(`spillway.queue.${verb}`, {
        ...this.#name,
        sequence,
      });
      letter.outcome = wasDead ? OUTCOMES[verb] : "No longer dead";
    } catch (error) {
      letter.outcome = undefined;
      throw error;
    } finally {
      ++this.#changes;
    }
  }

  /** @param {number} after @param {number} limit @returns {Promise<Letter[]>} */
  async #read(after, limit) {
    const kwargs = JSON.stringify({ ...this.#name, after, limit });
    const result = await this.#session.call("spillway.queue.dead", { args: "[]", kwargs });
    return itemsOf(itemsOf(result.args)[0]).map(letterOf);
  }
}

/** @param {string} json @returns {Letter} */
function letterOf(json) {
  const members = membersOf(json);
  const [sequence, topic, time, attempt] = ["sequence", "topic", "time_ms", "attempt"].map((key) =>
    JSON.parse(members.get(key) ?? "null"),
  );
  const payload = { args: members.get("args") ?? "[]", kwargs: members.get("kwargs") ?? "{}" };
  return { sequence, topic, time_ms: time, attempt, text: payloadText(payload) };
}
