// What the cells of several tables have in common.
import { count } from "../model/format.js";
import { badge, box, button, code, element, span } from "./dom.js";
import { dialog } from "./messages.js";

const LONGEST_NAME = 120;
const LONGEST_PAYLOAD = 300;

/** The start of a long text, with a button that shows all. @param {string} text @param {number} most @param {"bdi" | "code"} tag */
function shortened(text, most, tag) {
  if (text.length <= most) return element(tag, { class: "verbatim" }, text);
  const showAll = () => {
    const whole = element("code", { class: "verbatim whole", tabindex: "0" }, text);
    dialog(`All ${count(text.length)} characters`, whole);
  };
  const start = element(tag, { class: "verbatim" }, `${text.slice(0, most)}…`);
  return span("", start, " ", button("Show all", showAll));
}

/** A name that a user chose. @param {string} text */
export const nameCell = (text) => shortened(text, LONGEST_NAME, "bdi");
/** @param {string} uri */
export const uriCell = (uri) => shortened(uri, LONGEST_NAME, "code");
/** @param {string} pattern @param {string} match */
export const patternCell = (pattern, match) =>
  span("", uriCell(pattern), " ", badge("plain", match));
/** @param {string} text */
export const payloadCell = (text) =>
  text === "" ? span("muted", "no payload") : shortened(text, LONGEST_PAYLOAD, "code");

/** A value with a remark under it. @param {Node | string} value @param {Node | string} remark */
export const withRemark = (value, remark) => box("", box("", value), box("remark", remark));

/** @param {number} id @param {string} [authid] */
export const sessionCell = (id, authid) =>
  authid ? withRemark(nameCell(authid), idCell(id)) : idCell(id);
/** @param {number} id */
const idCell = (id) => span("unbroken", code(String(id)));

/** @param {string | null | undefined} address @param {string} [role] @param {string | null} [node] */
export const originCell = (address, role = "", node = null) =>
  withRemark(address ?? "", !node || node === "local" ? role : `${role} on node ${node}`);

/** @param {number | null} value null if it is unknown @param {(value: number) => string} [format] */
export const unlessZero = (value, format = count) =>
  value ? format(value) : span("muted", value === null ? "unknown" : "–");
/** @param {number | null} dropped */
export const droppedCell = (dropped) => span(dropped ? "ink bad" : "", unlessZero(dropped));
