// The table of connected sessions, which the overview and the sessions' view share.
import { bytes, compact, count, duration, plural } from "../model/format.js";
import { droppedCell, originCell, sessionCell, unlessZero, withRemark } from "../parts/cells.js";
import { badge, box, button, span } from "../parts/dom.js";
import { dialog, report } from "../parts/messages.js";
import { Table } from "../parts/table.js";

/**
 * @typedef {import("../model/trends.js").Assessed} Assessed
 * @typedef {import("../parts/table.js").Column<Assessed>} Column
 */

/** @param {Assessed} row */
function stateCell({ state, isLosing, throttled }) {
  const badges = [
    ...(state === "keeping up" ? [] : [badge(state === "slow" ? "bad" : "warn", state)]),
    ...(isLosing ? [badge("bad", "losing events")] : []),
    ...(throttled ? [badge("warn", "throttled")] : []),
  ];
  return badges.length === 0 ? span("muted", state) : box("badges", ...badges);
}

/** @param {Assessed} row */
function backlogCell({ queued_bytes: size, queued_events: events, spilled_bytes: spilled }) {
  if (size === 0) return unlessZero(0);
  const disk = spilled > 0 ? `, ${bytes(spilled)} on disk` : "";
  return withRemark(bytes(size), `${plural(events, "event")}${disk}`);
}

/** @param {Assessed} row */
const unconfirmedCell = ({ unconfirmed, unconfirmed_ms: age }) =>
  unconfirmed
    ? withRemark(count(unconfirmed), `for ${duration(age ?? 0)}`)
    : unlessZero(unconfirmed);

/** The columns that a table may choose from. @satisfies {Record<string, Column>} */
const COLUMNS = {
  state: { title: "State", cell: stateCell },
  backlog: { title: "Backlog", kind: "number", cell: backlogCell },
  oldest: { title: "Oldest", kind: "number", cell: (row) => unlessZero(row.oldest_ms, duration) },
  unconfirmed: { title: "Unconfirmed", kind: "number", cell: unconfirmedCell },
  dropped: { title: "Dropped", kind: "number", cell: (row) => droppedCell(row.dropped) },
  policy: { title: "Policy", cell: (row) => row.policy },
  sends: {
    title: "Sends",
    kind: "number",
    cell: ({ received_per_s: rate, received, received_bytes: size }) =>
      withRemark(`${compact(rate)}/s`, `${count(received)} in all, ${bytes(size)}`),
  },
  held: {
    title: "Held back",
    kind: "number",
    cell: (row) => unlessZero(row.rate_limited_ms, duration),
  },
};

/** @param {import("../main.js").Context} context @param {number} id */
async function disconnect({ session, names }, id) {
  const name = names.text(id);
  const warning = `Session ${id} gets a GOODBYE, and loses all that is queued for it.`;
  if (!(await dialog(`Disconnect ${name}?`, warning, "Disconnect"))) return;
  const kill = session.ask("wamp.session.kill", {
    session: id,
    message: "disconnected from the console",
  });
  await report(kill, `Disconnected ${name}.`);
}

/**
 * @param {import("../main.js").Context} context
 * @param {{whenEmpty: string, columns: (keyof COLUMNS)[], onChange: () => void}} options
 */
export function backlogTable(context, { whenEmpty, columns, onChange }) {
  const { session, names } = context;

  /** @param {Assessed} row */
  const addressCell = (row) => {
    const { authrole, transport, node } = names.get(row.session) ?? {};
    return originCell(transport?.peer || transport?.type, authrole, node);
  };
  /** @param {Assessed} row */
  const actionCell = ({ session: id }) =>
    session.isOwn(id)
      ? ""
      : button("Disconnect", () => disconnect(context, id).then(onChange), {
          "aria-label": `Disconnect ${names.text(id)}`,
        });

  /** @type {Table<Assessed>} */
  const table = new Table((row) => row.session, whenEmpty, [
    {
      title: "Session",
      kind: "text",
      cell: ({ session: id }) => sessionCell(id, names.authid(id)),
    },
    { title: "Address and role", kind: "text", cell: addressCell },
    ...columns.map((name) => COLUMNS[name]),
    { title: "Actions", kind: "actions", cell: actionCell },
  ]);

  return {
    element: table.element,
    /** @param {Assessed[]} rows */
    async show(rows) {
      await names.learn(rows.map((row) => row.session));
      table.show(rows);
    },
  };
}
