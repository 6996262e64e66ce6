// A WAMP client over a WebSocket, in JSON: as much of one as the console needs.
import { LOST, WampError } from "./errors.js";
import { payloadAt, payloadText } from "./payload.js";
import { signChallenge } from "./wampcra.js";

const [HELLO, WELCOME, ABORT, CHALLENGE, AUTHENTICATE, GOODBYE, ERROR] = [1, 2, 3, 4, 5, 6, 8];
const [PUBLISH, PUBLISHED, SUBSCRIBE, SUBSCRIBED] = [16, 17, 32, 33];
const [EVENT, CALL, RESULT] = [36, 48, 50];
const LOGIN_TIMEOUT_MS = 20_000;

/**
 * @typedef {object} Login
 * @property {string} realm
 * @property {string} method "anonymous", "ticket", "wampcra", or "token": a ticket without an authid
 * @property {string} authid
 * @property {string} secret
 */
/**
 * @typedef {import("./payload.js").Payload} Payload
 * @typedef {(event: {topic: string, args: any[], payload: () => Payload}) => void} EventHandler
 * @typedef {(answer: any[], text: string) => void} AnswerHandler
 */

export class Session {
  id = 0;
  authid = "";
  authrole = "";
  /** Why the session has ended, once it has. @type {WampError | undefined} */
  end;
  /** Resolves with `end`. @type {Promise<WampError>} */
  ended;

  #login;
  #socket;
  #isResumable = false;
  /** This one and its siblings. @type {Set<Session>} */
  #family = new Set([this]);
  #lastRequest = 0;
  /** @type {Map<number, {attempt: string, take: AnswerHandler, fail: (error: WampError) => void}>} */
  #pending = new Map();
  /** @type {Map<number, {topic: string, handler: EventHandler}>} */
  #subscriptions = new Map();
  #onWelcome = () => {};
  /** @type {(reason: WampError) => void} */
  #onEnd = () => {};

  /** Joins the router that served this page. @param {Login} login @param {object} [authextra] */
  static async open(login, authextra) {
    const session = new Session(login, authextra);
    const timer = setTimeout(() => session.abandon(), LOGIN_TIMEOUT_MS);
    await new Promise((resolve, reject) => {
      session.#onWelcome = () => resolve(undefined);
      session.ended.then(reject);
    }).finally(() => clearTimeout(timer));
    return session;
  }

  /** @private @param {Login} login @param {object} [authextra] */
  constructor(login, authextra) {
    this.#login = login;
    this.ended = new Promise((resolve) => (this.#onEnd = resolve));
    const url = new URL(location.pathname, location.origin.replace(/^http/, "ws"));
    this.#socket = new WebSocket(url, "wamp.2.json");
    this.#socket.onopen = () => {
      const roles = { caller: {}, publisher: {}, subscriber: {} };
      const authmethods = [login.method === "token" ? "ticket" : login.method];
      const authid = ["ticket", "wampcra"].includes(login.method) ? login.authid : undefined;
      this.#send([HELLO, login.realm, { roles, authmethods, authid, authextra }]);
    };
    this.#socket.onmessage = ({ data }) => this.#receive(data);
    this.#socket.onclose = () =>
      this.#finish(new WampError(LOST, "There is no connection to the router."));
  }

  /** Opens another session with the same login. */
  async openSibling() {
    // Where the role makes every session resumable, one without an ID would replace this one.
    const id = `console-${crypto.getRandomValues(new Uint32Array(4)).join("-")}`;
    const sibling = await Session.open(this.#login, this.#isResumable ? { resume: id } : undefined);
    sibling.#family = this.#family.add(sibling);
    sibling.ended.then(() => this.#family.delete(sibling));
    return sibling;
  }

  /** Whether that is this session or one of its siblings. @param {number} id */
  isOwn(id) {
    return [...this.#family].some((session) => session.id === id);
  }

  close() {
    this.#send([GOODBYE, {}, "wamp.close.close_realm"]);
    this.#finish(new WampError("wamp.close.close_realm", "The console has closed this session."));
  }

  /** Gives up on a router that has been silent for too long. */
  abandon() {
    this.#finish(new WampError(LOST, "The router does not answer."));
  }

  /**
   * For the router's own procedures, whose result is one value.
   * @param {string} procedure
   * @param {Record<string, unknown>} [kwargs]
   * @returns {Promise<any>}
   */
  ask(procedure, kwargs = {}) {
    const rest = ["{}", JSON.stringify(procedure), "[]", JSON.stringify(kwargs)];
    return this.#request(`call ${procedure}`, CALL, rest, (result) => result[3]?.[0]);
  }

  /** @param {string} procedure @param {Payload} payload @param {object} [options] */
  call(procedure, { args, kwargs }, options = {}) {
    const rest = [JSON.stringify(options), JSON.stringify(procedure), args, kwargs];
    return this.#request(`call ${procedure}`, CALL, rest, (_, text) => payloadAt(text, 3));
  }

  /** @param {string} topic @param {Payload} payload @returns {Promise<number>} its id */
  publish(topic, { args, kwargs }) {
    const rest = ['{"acknowledge":true}', JSON.stringify(topic), args, kwargs];
    return this.#request(`publish to ${topic}`, PUBLISH, rest, (published) => published[2]);
  }

  /** @param {string} topic @param {EventHandler} handler @param {string} [match] */
  subscribe(topic, handler, match = "exact") {
    const rest = [JSON.stringify({ match }), JSON.stringify(topic)];
    return this.#request(`subscribe to ${topic || "every topic"}`, SUBSCRIBE, rest, (answer) => {
      this.#subscriptions.set(answer[2], { topic, handler });
    });
  }

  /**
   * @template T
   * @param {string} attempt
   * @param {number} type
   * @param {string[]} rest the fields after the request's id, as JSON
   * @param {(answer: any[], text: string) => T} read runs before the next message is looked at
   * @returns {Promise<T>}
   */
  #request(attempt, type, rest, read) {
    return new Promise((resolve, fail) => {
      if (this.end) return fail(this.end);
      const id = ++this.#lastRequest;
      this.#pending.set(id, { attempt, take: (answer, text) => resolve(read(answer, text)), fail });
      this.#sendText(`[${[type, id, ...rest].join(",")}]`);
    });
  }

  /** @param {unknown[]} message */
  #send(message) {
    this.#sendText(JSON.stringify(message));
  }

  /** @param {string} text */
  #sendText(text) {
    if (this.#socket.readyState === WebSocket.OPEN) this.#socket.send(text);
  }

  /** @param {string} text */
  #receive(text) {
    const message = JSON.parse(text);
    switch (message[0]) {
      case EVENT: {
        const subscription = this.#subscriptions.get(message[1]);
        return subscription?.handler({
          topic: message[3].topic ?? subscription.topic,
          args: message[4] ?? [],
          payload: () => payloadAt(text, 4),
        });
      }
      case RESULT:
      case PUBLISHED:
      case SUBSCRIBED:
        return this.#settle(message[1])?.take(message, text);
      case ERROR: {
        const request = this.#settle(message[2]);
        return request?.fail(new WampError(message[4], errorText(message, text), request.attempt));
      }
      case CHALLENGE:
        return void this.#authenticate(message[1], message[2]);
      case WELCOME:
        this.id = message[1];
        ({ authid: this.authid, authrole: this.authrole } = message[2]);
        this.#isResumable = message[2].authextra?.resumed !== undefined;
        return this.#onWelcome();
      case ABORT:
      case GOODBYE:
        if (message[0] === GOODBYE) this.#send([GOODBYE, {}, "wamp.close.goodbye_and_out"]);
        return this.#finish(new WampError(message[2], message[1].message ?? ""));
    }
  }

  /** @param {number} id */
  #settle(id) {
    const request = this.#pending.get(id);
    this.#pending.delete(id);
    return request;
  }

  // It does not wait for the socket to close, which takes minutes if the router is frozen.
  /** @param {WampError} reason */
  #finish(reason) {
    if (this.end) return;
    this.end = reason;
    this.#socket.close();
    for (const request of this.#pending.values()) request.fail(reason);
    this.#pending.clear();
    this.#onEnd(reason);
  }

  /** @param {string} method @param {import("./wampcra.js").Challenge} extra */
  async #authenticate(method, extra) {
    const { secret } = this.#login;
    try {
      const signature = method === "ticket" ? secret : await signChallenge(extra, secret);
      this.#send([AUTHENTICATE, signature, {}]);
    } catch (error) {
      this.#finish(new WampError("", /** @type {Error} */ (error).message));
    }
  }
}

/** A lone sentence is given as such, and any other payload as JSON. @param {any[]} error @param {string} text */
function errorText(error, text) {
  const [args = [], kwargs = {}] = error.slice(5);
  const isSentence = args.length === 1 && typeof args[0] === "string";
  return isSentence && Object.keys(kwargs).length === 0 ? args[0] : payloadText(payloadAt(text, 5));
}
