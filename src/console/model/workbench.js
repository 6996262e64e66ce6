// What the operator has started or typed under "Tail & send". It lasts until the logout, through
// changes of view and lost connections.
import { Tail } from "./tail.js";

/** @typedef {import("../wamp/session.js").Session} Session */

export class Workbench {
  /** @type {Tail | undefined} */
  tail;
  draft = { uri: "", args: "", kwargs: "" };
  /** @type {Promise<Session | undefined>} */
  #sender = Promise.resolve(undefined);

  /** @param {Session} session the console's main one, which is to be replaced after a reconnect */
  constructor(session) {
    this.session = session;
  }

  /** @param {import("./tail.js").Target} target */
  startTail(target) {
    this.tail?.stop();
    this.tail = new Tail(target, () => this.session.openSibling());
  }

  /**
   * The session for what the operator sends. The router ends a session that sends it a malformed
   * message, and that must not be the main one.
   */
  sender() {
    const sender = this.#sender.then((last) =>
      last && !last.end ? last : this.session.openSibling(),
    );
    this.#sender = sender.catch(() => undefined);
    return sender;
  }

  close() {
    this.tail?.stop();
    this.#sender.then((sender) => sender?.close());
  }
}
