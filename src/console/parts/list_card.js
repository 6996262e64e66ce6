// A card with a table that is polled. Each polls by itself, so that a login without one right loses
// only that card.
import { box, card, fill } from "./dom.js";
import { Notice } from "./messages.js";
import { poll } from "./poll.js";

/**
 * @param {object} spec
 * @param {string} spec.title
 * @param {HTMLElement} spec.table
 * @param {HTMLElement[]} [spec.controls] in the card's head
 * @param {HTMLElement[]} [spec.inputs] a change to any of these brings the next poll forward
 * @param {AbortSignal} signal
 * @param {() => Promise<string>} update fills the table, and gives the line under it
 */
export function listCard({ title, table, controls = [], inputs = controls }, signal, update) {
  const [notice, foot] = [new Notice(), box("foot")];
  const element = card(title, controls, notice.element, table, foot);
  element.ariaBusy = "true";
  const hurry = poll(signal, notice, async () => {
    const line = await update().finally(() => (element.ariaBusy = null));
    fill(foot, ...(line ? [line] : []));
  });
  for (const input of inputs) input.addEventListener("input", hurry);
  return { element, hurry };
}
