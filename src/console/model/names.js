// Who is behind a session's id. Each is asked for once, and only when it is to be shown.
import { isForbidden } from "../wamp/errors.js";

const MOST_REMEMBERED = 5000;

/** @typedef {{authid: string, authrole: string, node?: string, transport?: {type?: string, peer?: string}}} Identity */

export class Names {
  /** Why there are no names, if the login lacks the right. @type {unknown} */
  refusal;
  /** @type {Map<number, Identity>} */
  #known = new Map();
  #session;

  /** @param {import("../wamp/session.js").Session} session */
  constructor(session) {
    this.#session = session;
  }

  /** One that has left meanwhile stays unknown. @param {number[]} ids */
  async learn(ids) {
    if (this.refusal) return;
    for (const oldest of this.#known.keys()) {
      if (this.#known.size <= MOST_REMEMBERED) break;
      this.#known.delete(oldest);
    }
    const unknown = [...new Set(ids)].filter((id) => !this.#known.has(id));
    const learnOne = async (/** @type {number} */ id) => {
      try {
        this.#known.set(id, await this.#session.ask("wamp.session.get", { session: id }));
      } catch (error) {
        if (isForbidden(error)) this.refusal = error;
      }
    };
    await Promise.all(unknown.map(learnOne));
  }

  /** @param {number} id */
  get(id) {
    return this.#known.get(id);
  }

  /** Its authid, if that is known and says more than the id. @param {number} id */
  authid(id) {
    return this.#session.isOwn(id) ? "this console" : tellingAuthid(id, this.get(id)?.authid);
  }

  /** For a sentence. @param {number} id */
  text(id) {
    const authid = this.authid(id);
    if (!authid) return `session ${id}`;
    return authid.length > 80 ? `${authid.slice(0, 80)}…` : authid;
  }
}

/** An anonymous session's authid is its id. @param {number} id @param {string | null} [authid] */
export const tellingAuthid = (id, authid) => (authid && authid !== String(id) ? authid : undefined);
