// An application's arguments, which the console keeps as JSON text from end to end.
import { itemsOf } from "./json_text.js";

/** @typedef {{args: string, kwargs: string}} Payload a JSON list and a JSON object */

/** @param {string} message a whole WAMP message @param {number} index where its arguments are */
export function payloadAt(message, index) {
  const [args = "[]", kwargs = "{}"] = itemsOf(message).slice(index);
  return { args, kwargs };
}

/**
 * Checks what the user has typed, and leaves it as it is. Blank text stands for no arguments.
 * @param {string} args
 * @param {string} kwargs
 * @returns {Payload}
 */
export function typedPayload(args, kwargs) {
  return {
    args: checked(args, "[]", "Arguments", "list, such as [1, 2]"),
    kwargs: checked(kwargs, "{}", "Keyword arguments", 'object, such as {"a": 1}'),
  };
}

/** @param {string} typed @param {string} empty @param {string} title @param {string} kind */
function checked(typed, empty, title, kind) {
  const json = typed.trim() || empty;
  try {
    JSON.parse(json);
  } catch (error) {
    throw new Error(`${title} are not JSON: ${/** @type {Error} */ (error).message}`);
  }
  if (json[0] !== empty[0]) throw new Error(`${title} must be a JSON ${kind}.`);
  return json;
}

/** The list and then the object, without one that is empty. @param {Payload} payload */
export function payloadText({ args, kwargs }) {
  return [args, kwargs].filter((json) => json !== "[]" && json !== "{}").join(" ");
}
