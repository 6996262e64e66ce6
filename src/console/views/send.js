// The form that publishes an event or calls a procedure.
import { box, button, card, code, element, field } from "../parts/dom.js";
import { duration, parseJson, payloadText } from "../model/format.js";
import { explain } from "../parts/messages.js";

const CALL_TIMEOUT_MS = 30_000;

/** @param {string} text @param {string} title @param {boolean} isList */
function parsePart(text, title, isList) {
  let value;
  try {
    value = parseJson(text.trim() || (isList ? "[]" : "{}"));
  } catch (error) {
    throw new Error(`${title} are not JSON: ${/** @type {Error} */ (error).message}`);
  }
  if (isList ? Array.isArray(value) : value?.constructor === Object) return value;
  throw new Error(
    `${title} must be a JSON ${isList ? "list, such as [1, 2]" : 'object, such as {"a": 1}'}.`,
  );
}

/** @param {import("../wamp/session.js").Session} session */
export function sendCard(session) {
  const uri = element("input", {
    required: "",
    spellcheck: "false",
    placeholder: "shop.order.created",
  });
  const args = element("textarea", { rows: "3", spellcheck: "false", placeholder: '[1, "two"]' });
  const kwargs = element("textarea", {
    rows: "3",
    spellcheck: "false",
    placeholder: '{"three": 3}',
  });
  const outcome = element("div", { role: "status" });
  let latest = 0;

  /** @param {(uri: string, payload: import("../wamp/session.js").Payload) => Promise<(Node | string)[]>} act */
  const send = async (act) => {
    if (!uri.reportValidity()) return;
    const turn = ++latest;
    /** @param {import("../parts/dom.js").Tone} tone @param {(Node | string)[]} children */
    const showOutcome = (tone, children) =>
      turn === latest && outcome.replaceChildren(box(`notice ${tone}`, ...children));
    showOutcome("plain", ["Waiting for the answer…"]);
    try {
      const payload = {
        args: parsePart(args.value, "Arguments", true),
        kwargs: parsePart(kwargs.value, "Keyword arguments", false),
      };
      showOutcome("good", await act(uri.value.trim(), payload));
    } catch (error) {
      showOutcome("bad", [explain(error)]);
    }
  };
  const publish = () =>
    send(async (topic, payload) => [`Published as ${await session.publish(topic, payload)}.`]);
  const call = () =>
    send(async (procedure, payload) => {
      const began = performance.now();
      const result = await session.call(procedure, payload, { timeout: CALL_TIMEOUT_MS });
      return [
        box("", `Answered in ${duration(performance.now() - began)}.`),
        code(payloadText(result)),
      ];
    });

  const buttons = box("row", button("Publish", publish), button("Call", call));
  const fields = [
    field("Topic or procedure", uri),
    field("Arguments", args),
    field("Keyword arguments", kwargs),
  ];
  return card("Publish or call", [], box("fields", ...fields, buttons, outcome));
}
