// The table of sessions by backlog, which the overview and the sessions' view share.
import { badge, bar, button, span } from "../parts/dom.js";
import { bytes, count, duration } from "../model/format.js";
import { dialog, report } from "../parts/messages.js";
import { Table } from "../parts/table.js";

/**
 * An item of spillway.session.slowest.
 * @typedef {object} Backlog
 * @property {number} session
 * @property {number} sent
 * @property {number} queued_events
 * @property {number} queued_bytes
 * @property {number} spilled_bytes
 * @property {number} dropped
 * @property {number} oldest_ms
 * @property {string} cause
 * @property {string} policy
 */

/** @param {string} cause @returns {import("../parts/dom.js").Tone} */
const toneOf = (cause) => (cause === "transport" ? "bad" : "warn");
/** @param {string} cause */
export const causeBadge = (cause) =>
  cause === "none" ? span("muted", cause) : badge(toneOf(cause), cause);
/** @param {number} value @param {(value: number) => string} format */
export const unlessZero = (value, format) => (value === 0 ? span("muted", "–") : format(value));
/** @param {number} dropped */
export const droppedCell = (dropped) =>
  span(dropped > 0 ? "ink bad" : "", unlessZero(dropped, count));

/**
 * @param {import("../main.js").Context} context
 * @param {{whenEmpty: string, detailed?: boolean, onChange: () => void}} options
 */
export function backlogTable({ session, names }, { whenEmpty, detailed = false, onChange }) {
  let total = 0;

  /** @param {number} id */
  const disconnect = async (id) => {
    const name = names.text(id);
    const warning = `Session ${id} gets a GOODBYE, and loses all that is queued for it.`;
    if (!(await dialog(`Disconnect ${name}?`, warning, "Disconnect"))) return;
    const kill = session.ask("wamp.session.kill", {
      session: id,
      message: "disconnected from the console",
    });
    await report(kill, `Disconnected ${name}.`);
    onChange();
  };

  /** @param {Backlog} row */
  const origin = (row) => {
    const { authrole, transport, node } = names.get(row.session) ?? {};
    const parts = [authrole, transport?.peer || transport?.type, node === "local" ? "" : node];
    return span("muted clip", parts.filter(Boolean).join(" · "));
  };

  /** @type {import("../parts/table.js").Column<Backlog>[]} */
  const columns = [
    { title: "Session", cell: (row) => names.label(row.session) },
    ...(detailed ? [{ title: "Role and address", cell: origin }] : []),
    { title: "Cause", cell: (row) => causeBadge(row.cause) },
    {
      title: "Backlog",
      kind: "number",
      cell: (row) => unlessZero(row.queued_bytes, bytes),
    },
    ...(detailed
      ? []
      : [
          {
            title: "Share",
            cell: (/** @type {Backlog} */ row) => bar(row.queued_bytes / total, toneOf(row.cause)),
          },
        ]),
    { title: "Events", kind: "number", cell: (row) => unlessZero(row.queued_events, count) },
    { title: "Oldest", kind: "number", cell: (row) => unlessZero(row.oldest_ms, duration) },
    { title: "Spilled", kind: "number", cell: (row) => unlessZero(row.spilled_bytes, bytes) },
    { title: "Dropped", kind: "number", cell: (row) => droppedCell(row.dropped) },
    { title: "Policy", cell: (row) => row.policy },
    {
      title: "Actions",
      kind: "actions",
      cell: ({ session: id }) =>
        id === session.id
          ? ""
          : span(
              "row end",
              button("Disconnect", () => disconnect(id), {
                "aria-label": `Disconnect ${names.text(id)}`,
              }),
            ),
    },
  ];
  const table = new Table((/** @type {Backlog} */ row) => row.session, whenEmpty, columns);

  return {
    element: table.element,
    /** @param {Backlog[]} rows */
    async show(rows) {
      await names.learn(rows.map((row) => row.session));
      total = rows.reduce((sum, row) => sum + row.queued_bytes, 0);
      table.show(rows);
    },
  };
}
