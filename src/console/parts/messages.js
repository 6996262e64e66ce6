// How the console tells of outcomes, and asks before it does harm.
import { explain, isForbidden } from "../wamp/errors.js";
import { box, button, byId, element, fill } from "./dom.js";

const TOAST_MS = 8000;

/** A place for the reason that something cannot be shown. */
export class Notice {
  element = element("p", { role: "alert", hidden: "" });

  /** @param {unknown} error nothing clears the notice */
  show(error) {
    if (!error) return this.clear();
    this.element.className = `notice ${isForbidden(error) ? "warn" : "bad"}`;
    fill(this.element, explain(error));
    this.element.hidden = false;
  }

  clear() {
    this.element.hidden = true;
  }
}

/**
 * Tells of an action's failure, and of its success if that has a text.
 * @param {Promise<unknown>} action
 * @param {string} [success]
 */
export async function report(action, success) {
  const toast = await action.then(
    () => success && element("p", { class: "good" }, success),
    (error) => element("p", { class: "bad" }, explain(error)),
  );
  if (!toast) return;
  toast.onclick = () => toast.remove();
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
