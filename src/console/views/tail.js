// The newest events of any topic. It has a session of its own, with a dropping policy, so that a
// busy topic neither delays the rest of the console nor makes it a slow subscriber.
import { box, button, card, code, element, fill, form, select, span } from "../parts/dom.js";
import { clock, count, payloadText, plural } from "../model/format.js";
import { explain, Notice } from "../parts/messages.js";
import { sendCard } from "./send.js";
import { Table } from "../parts/table.js";
import { Session } from "../wamp/session.js";

const EVENTS_SHOWN = 100;
const REDRAW_MS = 200;
const POLICY = { policy: "drop_oldest", max_events: 1000 };

/** @typedef {import("../wamp/session.js").Payload & {topic: string, time: number, text?: string}} Heard */

/** @type {import("../main.js").View} */
export function tail(context) {
  return [box("tail columns wide-left", tailCard(context), sendCard(context.session))];
}

/** @param {import("../main.js").Context} context */
function tailCard({ login, parameters, signal }) {
  const topic = element("input", {
    placeholder: "Topic or pattern",
    "aria-label": "Topic to tail",
    spellcheck: "false",
  });
  const match = select(
    { exact: "Exact", prefix: "Prefix", wildcard: "Wildcard" },
    { "aria-label": "Match" },
  );
  const notice = new Notice();
  const foot = box("foot");
  /** @type {Table<Heard>} */
  const table = new Table((event) => event, "Events appear here, the newest first.", [
    { title: "Time", cell: (event) => span("muted", clock(event.time)) },
    {
      title: "Topic",
      cell: (event) => element("code", { class: "clip", title: event.topic }, event.topic),
    },
    { title: "Payload", kind: "wrap", cell: (event) => code((event.text ??= payloadText(event))) },
  ]);
  table.show([]);
  table.element.tabIndex = 0; // so that it scrolls by keyboard

  let running = new AbortController();
  const stop = () => running.abort();
  const start = () => {
    stop();
    running = new AbortController();
    notice.clear();
    const own = running.signal;
    const show = (/** @type {Heard[]} */ events, /** @type {string} */ status) => {
      if (own !== running.signal) return;
      table.show(events);
      fill(foot, status);
    };
    follow(login, topic.value.trim(), match.value, own, show).catch((error) => {
      if (own.aborted) return;
      notice.show(error);
      stop();
    });
  };
  signal.addEventListener("abort", stop);

  if (parameters.has("topic")) {
    topic.value = parameters.get("topic") ?? "";
    match.value = parameters.get("match") ?? "exact";
    start();
  }
  const controls = form(
    "row",
    start,
    topic,
    match,
    element("button", { class: "primary" }, "Tail"),
    button("Stop", stop),
  );
  return card("Live tail", [controls], notice.element, table.element, foot);
}

/**
 * Fails with the reason that its session has ended.
 * @param {import("../wamp/session.js").Login} login
 * @param {string} topic
 * @param {string} match
 * @param {AbortSignal} signal
 * @param {(events: Heard[], status: string) => void} show
 */
async function follow(login, topic, match, signal, show) {
  const session = await Session.open(login);
  if (signal.aborted) return session.close();
  signal.addEventListener("abort", () => session.close());

  /** @type {Heard[]} */
  let events = [];
  let [heard, skipped] = [0, 0];
  const caveat = await session.ask("spillway.session.set_policy", POLICY).then(
    () => "",
    (error) => ` The realm's own slow-client policy applies (${explain(error)})`,
  );
  await session.subscribe(
    "spillway.session.on_gap",
    ({ args }) => (skipped += args[0].dropped ?? 0),
  );
  /** @type {import("../wamp/session.js").EventHandler} */
  const hear = (event) => {
    ++heard;
    if (events.push({ ...event, time: Date.now() }) > 2 * EVENTS_SHOWN)
      events = events.slice(-EVENTS_SHOWN);
  };
  await session.subscribe(topic, hear, match);

  let shown = "";
  /** @param {string} state */
  const draw = (state) => {
    const lost = skipped > 0 ? `, and ${count(skipped)} that the router skipped` : "";
    const status = `${state}: ${plural(heard, "event")}${lost}.${caveat}`;
    if (status !== shown) show(events.slice(-EVENTS_SHOWN).reverse(), (shown = status));
  };
  draw("Listening");
  const timer = setInterval(() => draw("Listening"), REDRAW_MS);
  const reason = await session.ended;
  clearInterval(timer);
  draw("Stopped");
  throw reason;
}
