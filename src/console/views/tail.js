// The live tail, beside the form that sends.
import { clock, count, plural } from "../model/format.js";
import { keepInAddress } from "../parts/address.js";
import { payloadCell, uriCell } from "../parts/cells.js";
import { badge, box, button, card, element, fill, form, select, span } from "../parts/dom.js";
import { Notice } from "../parts/messages.js";
import { Table } from "../parts/table.js";
import { sendCard } from "./send.js";

const REDRAW_MS = 200;

/** @typedef {import("../model/tail.js").Heard | import("../model/tail.js").Gap} Entry */

/** @type {import("../main.js").View} */
export function tail(context) {
  return [box("tail columns wide-left", tailCard(context), sendCard(context.workbench))];
}

/** @param {import("../model/tail.js").Gap} gap */
function gapCell({ dropped, reason }) {
  const lost = dropped === null ? "An unknown number of events" : plural(dropped, "event");
  return span("ink warn", `${lost} went missing here (${reason}).`);
}

/** @returns {Table<Entry>} */
function entryTable() {
  return new Table((entry) => entry, "Events appear here, the newest first.", [
    { title: "Time", cell: (entry) => span("muted", clock(entry.time)) },
    {
      title: "Topic",
      kind: "text",
      cell: (entry) => ("topic" in entry ? uriCell(entry.topic) : badge("warn", "gap")),
    },
    {
      title: "Payload",
      kind: "wide",
      cell: (entry) => ("text" in entry ? payloadCell(entry.text) : gapCell(entry)),
    },
  ]);
}

/** @param {import("../model/tail.js").Tail} run */
function statusOf({ state, heard, skipped, uncountedGaps, policyRefusal }) {
  if (state === "Refused" || state === "Connecting") return `${state}.`;
  const parts = [plural(heard, "event")];
  if (skipped > 0) parts.push(`${count(skipped)} that the router skipped`);
  if (uncountedGaps > 0) parts.push(`${plural(uncountedGaps, "gap")} of unknown size`);
  const caveat = policyRefusal && ` The realm's own slow-client policy applies (${policyRefusal})`;
  return `${state}: ${parts.join(", and ")}.${caveat}`;
}

/** @param {import("../main.js").Context} context */
function tailCard({ workbench, parameters, signal }) {
  const topic = element("input", {
    placeholder: "Topic or pattern",
    "aria-label": "Topic to tail",
    spellcheck: "false",
  });
  const match = select(
    { exact: "Exact", prefix: "Prefix", wildcard: "Wildcard" },
    { "aria-label": "Match" },
  );
  const [notice, table, foot] = [new Notice(), entryTable(), box("foot")];
  table.show([]);
  table.element.tabIndex = 0; // so that it scrolls by keyboard

  /** @type {import("../model/tail.js").Tail | undefined} */
  let shownRun;
  const draw = () => {
    const run = workbench.tail;
    if (!run || document.hidden) return;
    const status = statusOf(run);
    if (run === shownRun && status === foot.textContent) return;
    shownRun = run;
    table.show(run.entries);
    notice.show(run.error);
    fill(foot, status);
  };
  // The address names a tail only while it runs, so that a reload does not start a stopped one.
  const update = () => {
    const run = workbench.tail;
    keepInAddress(run?.isRunning ? run.target : { topic: "", match: "" });
    draw();
  };
  const start = () => {
    workbench.startTail({ topic: topic.value.trim(), match: match.value });
    update();
  };
  const stop = () => {
    workbench.tail?.stop();
    update();
  };

  resume(workbench, parameters);
  if (workbench.tail) ({ topic: topic.value, match: match.value } = workbench.tail.target);
  update();
  const timer = setInterval(draw, REDRAW_MS);
  signal.addEventListener("abort", () => clearInterval(timer));

  const submit = element("button", { class: "primary" }, "Tail");
  const controls = form("row", start, topic, match, submit, button("Stop", stop));
  return card("Live tail", [controls], notice.element, table.element, foot);
}

/**
 * Starts the tail that the address names, unless that one is running already.
 * @param {import("../model/workbench.js").Workbench} workbench
 * @param {URLSearchParams} parameters
 */
function resume(workbench, parameters) {
  if (!parameters.has("topic") && !parameters.has("match")) return;
  const [topic, match] = [parameters.get("topic") ?? "", parameters.get("match") ?? "exact"];
  const run = workbench.tail;
  if (run?.isRunning && run.target.topic === topic && run.target.match === match) return;
  workbench.startTail({ topic, match });
}
