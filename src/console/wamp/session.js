// A WAMP client over a WebSocket, in JSON: as much of one as the console needs.
import { parseJson } from "../model/format.js";
import { signChallenge } from "./wampcra.js";

const [HELLO, WELCOME, ABORT, CHALLENGE, AUTHENTICATE, GOODBYE, ERROR] = [1, 2, 3, 4, 5, 6, 8];
const [PUBLISH, PUBLISHED, SUBSCRIBE, SUBSCRIBED] = [16, 17, 32, 33];
const [EVENT, CALL, RESULT] = [36, 48, 50];

/** The reason of a connection that ended without a word from the router. */
export const LOST = "lost";

/**
 * @typedef {{realm: string, method: string, authid: string, secret: string}} Login
 * @typedef {{args: any[], kwargs: Record<string, any>}} Payload
 * @typedef {(event: Payload & {topic: string}) => void} EventHandler
 */

export class WampError extends Error {
  /**
   * @param {string} uri the error's, or the reason that the session ended
   * @param {string} message
   * @param {string} [attempt] what was asked, such as "call a.b"
   */
  constructor(uri, message, attempt = "") {
    super(message);
    this.uri = uri;
    this.attempt = attempt;
  }
}

export class Session {
  id = 0;
  authid = "";
  authrole = "";
  /** Settles with the reason once the session has ended. @type {Promise<WampError>} */
  ended;

  #socket;
  #lastRequest = 0;
  /** @type {Map<number, {attempt: string, take: (message: any[]) => void, fail: (error: WampError) => void}>} */
  #pending = new Map();
  /** @type {Map<number, {topic: string, handler: EventHandler}>} */
  #subscriptions = new Map();
  /** @type {WampError | undefined} */
  #end;
  #welcomed = () => {};

  /** Joins the router that served this page. @param {Login} login */
  static async open(login) {
    const session = new Session(login);
    await new Promise((resolve, reject) => {
      session.#welcomed = () => resolve(undefined);
      session.ended.then(reject);
    });
    return session;
  }

  /** @private @param {Login} login */
  constructor(login) {
    const url = new URL(location.pathname, location.origin.replace(/^http/, "ws"));
    this.#socket = new WebSocket(url, "wamp.2.json");
    this.#socket.onopen = () => {
      const roles = { caller: {}, publisher: {}, subscriber: {} };
      const authid = login.method === "anonymous" ? undefined : login.authid;
      this.#send([HELLO, login.realm, { roles, authmethods: [login.method], authid }]);
    };
    this.#socket.onmessage = ({ data }) => this.#receive(parseJson(data), login);
    this.ended = new Promise((resolve) => {
      this.#socket.onclose = () => {
        const end = (this.#end ??= new WampError(LOST, "There is no connection to the router."));
        for (const request of this.#pending.values()) request.fail(end);
        resolve(end);
      };
    });
  }

  close() {
    this.#send([GOODBYE, {}, "wamp.close.close_realm"]);
    this.#socket.close();
  }

  /**
   * For the router's own procedures, whose result is one value.
   * @param {string} procedure
   * @param {Record<string, unknown>} [kwargs]
   * @returns {Promise<any>}
   */
  async ask(procedure, kwargs = {}) {
    return (await this.call(procedure, { args: [], kwargs })).args[0];
  }

  /** @param {string} procedure @param {Payload} payload @param {object} [options] */
  call(procedure, { args, kwargs }, options = {}) {
    return this.#request(`call ${procedure}`, CALL, [options, procedure, args, kwargs], (result) =>
      payloadAt(result, 3),
    );
  }

  /** @param {string} topic @param {Payload} payload @returns {Promise<number>} its id */
  publish(topic, { args, kwargs }) {
    const rest = [{ acknowledge: true }, topic, args, kwargs];
    return this.#request(`publish to ${topic}`, PUBLISH, rest, (published) => published[2]);
  }

  /** @param {string} topic @param {EventHandler} handler @param {string} [match] */
  subscribe(topic, handler, match = "exact") {
    return this.#request(`subscribe to ${topic}`, SUBSCRIBE, [{ match }, topic], (subscribed) => {
      this.#subscriptions.set(subscribed[2], { topic, handler });
    });
  }

  /**
   * @template T
   * @param {string} attempt
   * @param {number} type
   * @param {unknown[]} rest
   * @param {(answer: any[]) => T} read runs before the next message is looked at
   * @returns {Promise<T>}
   */
  #request(attempt, type, rest, read) {
    return new Promise((resolve, fail) => {
      if (this.#end) return fail(this.#end);
      const id = ++this.#lastRequest;
      this.#pending.set(id, { attempt, take: (answer) => resolve(read(answer)), fail });
      this.#send([type, id, ...rest]);
    });
  }

  /** @param {unknown[]} message */
  #send(message) {
    if (this.#socket.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify(message));
  }

  /** @param {any[]} message @param {Login} login */
  #receive(message, login) {
    switch (message[0]) {
      case EVENT: {
        const subscription = this.#subscriptions.get(message[1]);
        const topic = message[3].topic ?? subscription?.topic;
        return subscription?.handler({ topic, ...payloadAt(message, 4) });
      }
      case RESULT:
      case PUBLISHED:
      case SUBSCRIBED:
        return this.#settle(message[1])?.take(message);
      case ERROR: {
        const request = this.#settle(message[2]);
        return request?.fail(new WampError(message[4], errorText(message), request.attempt));
      }
      case CHALLENGE:
        return void this.#authenticate(message[1], message[2], login.secret);
      case WELCOME:
        this.id = message[1];
        ({ authid: this.authid, authrole: this.authrole } = message[2]);
        return this.#welcomed();
      case ABORT:
      case GOODBYE:
        this.#end ??= new WampError(message[2], message[1].message ?? "");
        if (message[0] === GOODBYE) this.#send([GOODBYE, {}, "wamp.close.goodbye_and_out"]);
        return this.#socket.close();
    }
  }

  /** @param {number} id */
  #settle(id) {
    const request = this.#pending.get(id);
    this.#pending.delete(id);
    return request;
  }

  /** @param {string} method @param {import("./wampcra.js").Challenge} extra @param {string} secret */
  async #authenticate(method, extra, secret) {
    try {
      this.#send([
        AUTHENTICATE,
        method === "ticket" ? secret : await signChallenge(extra, secret),
        {},
      ]);
    } catch (error) {
      this.#end ??= new WampError("", /** @type {Error} */ (error).message);
      this.#socket.close();
    }
  }
}

/** @param {any[]} message @param {number} index @returns {Payload} */
function payloadAt(message, index) {
  return { args: message[index] ?? [], kwargs: message[index + 1] ?? {} };
}

/** @param {any[]} error */
function errorText(error) {
  const parts = [...(error[5] ?? []), ...error.slice(6)];
  return parts.map((part) => (typeof part === "string" ? part : JSON.stringify(part))).join(" ");
}
