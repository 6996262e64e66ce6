// The form that publishes an event or calls a procedure.
import { duration } from "../model/format.js";
import { payloadCell } from "../parts/cells.js";
import { box, button, card, element, field } from "../parts/dom.js";
import { explain } from "../wamp/errors.js";
import { payloadText, typedPayload } from "../wamp/payload.js";

const CALL_TIMEOUT_MS = 30_000;

/**
 * @callback Action
 * @param {import("../wamp/session.js").Session} session
 * @param {string} uri
 * @param {import("../wamp/payload.js").Payload} payload
 * @returns {Promise<(Node | string)[]>} what to show
 */

/** @type {Action} */
async function publish(session, topic, payload) {
  return [`Published as ${await session.publish(topic, payload)}.`];
}

/** @type {Action} */
async function call(session, procedure, payload) {
  const began = performance.now();
  const result = await session.call(procedure, payload, { timeout: CALL_TIMEOUT_MS });
  const time = duration(performance.now() - began);
  return [box("", `Answered in ${time}.`), payloadCell(payloadText(result))];
}

/** @param {import("../model/workbench.js").Workbench} workbench */
export function sendCard(workbench) {
  const { draft } = workbench;
  /** @template {HTMLInputElement | HTMLTextAreaElement} T @param {keyof draft} key @param {T} control */
  const drafted = (key, control) => {
    control.spellcheck = false;
    control.value = draft[key];
    control.oninput = () => (draft[key] = control.value);
    return control;
  };
  const uri = drafted("uri", element("input", { required: "", placeholder: "shop.order.created" }));
  const args = drafted("args", element("textarea", { rows: "3", placeholder: '[1, "two"]' }));
  const kwargs = drafted("kwargs", element("textarea", { rows: "3", placeholder: '{"three": 3}' }));
  const outcome = element("div", { role: "status" });
  let latest = 0;

  /** @param {Action} act */
  const send = async (act) => {
    if (!uri.reportValidity()) return;
    const turn = ++latest;
    /** @param {import("../parts/dom.js").Tone} tone @param {(Node | string)[]} children */
    const showOutcome = (tone, children) =>
      turn === latest && outcome.replaceChildren(box(`notice ${tone}`, ...children));
    showOutcome("plain", ["Waiting for the answer…"]);
    try {
      const [target, payload] = [uri.value.trim(), typedPayload(args.value, kwargs.value)];
      showOutcome("good", await act(await workbench.sender(), target, payload));
    } catch (error) {
      showOutcome("bad", [explain(error)]);
    }
  };

  const buttons = box(
    "row",
    button("Publish", () => send(publish)),
    button("Call", () => send(call)),
  );
  const fields = [
    field("Topic or procedure", uri),
    field("Arguments", args),
    field("Keyword arguments", kwargs),
  ];
  return card("Publish or call", [], box("fields", ...fields, buttons, outcome));
}
