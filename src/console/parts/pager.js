// The buttons that turn a table's pages.
import { box, element } from "./dom.js";

/** @param {(step: -1 | 1) => void} turn */
export function pager(turn) {
  // Unlike other buttons, these act on every click of a quick series.
  const [previous, next] = ["Previous", "Next"].map((text) =>
    element("button", { type: "button" }, text),
  );
  previous.onclick = () => turn(-1);
  next.onclick = () => turn(1);
  const buttons = box("row", previous, next);
  buttons.hidden = true;
  return {
    element: buttons,
    /** @param {boolean} hasPrevious @param {boolean} hasNext */
    show(hasPrevious, hasNext) {
      [previous.disabled, next.disabled] = [!hasPrevious, !hasNext];
      buttons.hidden = !hasPrevious && !hasNext;
    },
  };
}
