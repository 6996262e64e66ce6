// How the console tells of outcomes, and asks before it does harm.
import { box, button, byId, element, fill } from "./dom.js";
import { LOST, WampError } from "../wamp/session.js";

const TOAST_MS = 8000;

/** @param {unknown} error @param {string} uri */
export const isError = (error, uri) => error instanceof WampError && error.uri === uri;
/** @param {unknown} error */
export const isForbidden = (error) => isError(error, "wamp.error.not_authorized");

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

/** A place for the reason that something cannot be shown. */
export class Notice {
  element = element("p", { role: "alert", hidden: "" });

  /** @param {unknown} error */
  show(error) {
    this.element.className = `notice ${isForbidden(error) ? "warn" : "bad"}`;
    fill(this.element, explain(error));
    this.element.hidden = false;
  }

  clear() {
    this.element.hidden = true;
  }
}

/** Tells how an action ends. @param {Promise<unknown>} action @param {string} success */
export async function report(action, success) {
  const toast = await action.then(
    () => element("p", { class: "good" }, success),
    (error) => element("p", { class: "bad" }, explain(error)),
  );
  byId("toasts").append(toast);
  setTimeout(() => toast.remove(), TOAST_MS);
}

/**
 * Resolves with whether the user chose `verb`. Without one, the dialog can only be closed.
 * @param {string} title
 * @param {Node | string} body
 * @param {string} [verb]
 * @returns {Promise<boolean>}
 */
export function dialog(title, body, verb) {
  const buttons = box(
    "row end",
    button(verb ? "Cancel" : "Close", () => modal.close()),
  );
  if (verb) buttons.append(button(verb, () => modal.close("yes"), { class: "primary bad" }));
  const modal = element(
    "dialog",
    { "aria-label": title },
    element("h2", {}, title),
    box("", body),
    buttons,
  );
  document.body.append(modal);
  modal.showModal();
  return new Promise((resolve) => {
    modal.onclose = () => {
      modal.remove();
      resolve(modal.returnValue === "yes");
    };
  });
}
