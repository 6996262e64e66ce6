// What can go wrong with a request or a session, and how to say so.

/** The reason of a connection that ended without a word from the router. */
export const LOST = "lost";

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

/** @param {unknown} error @param {string} uri */
export const isError = (error, uri) => error instanceof WampError && error.uri === uri;
/** @param {unknown} error */
export const isForbidden = (error) => isError(error, "wamp.error.not_authorized");
/** Whether a session ended, or was refused, only because the router is away. @param {unknown} reason */
export const isTemporary = (reason) =>
  isError(reason, LOST) || isError(reason, "wamp.close.system_shutdown");

/** @param {unknown} error */
export function explain(error) {
  if (!(error instanceof WampError)) return error instanceof Error ? error.message : String(error);
  if (isForbidden(error) && error.attempt) {
    // The router may have missed another right, such as that to a stream's topics.
    const other = error.message.includes(error.attempt.split(" ").at(-1) ?? "")
      ? ""
      : ` (${error.message})`;
    return `This login has no right to ${error.attempt}${other}.`;
  }
  return [error.uri === LOST ? "" : error.uri, error.message].filter(Boolean).join(": ");
}
