// The nodes of the cluster, as the one that serves this page sees them.
import { badge, box, card, clipped, fill, span, tile } from "../parts/dom.js";
import { bytes, clock, count } from "../model/format.js";
import { isError, Notice } from "../parts/messages.js";
import { poll } from "../parts/poll.js";
import { Table } from "../parts/table.js";

/**
 * @typedef {{node: string, state: string, sessions?: number, applied?: number, queued_bytes?: number}} Member
 * @typedef {{node: string, leader?: string, applied?: number, lag?: number, rebuilds?: number, nodes: Member[]}} Status
 */

/** @type {Record<string, import("../parts/dom.js").Tone>} */
const TONES = { up: "good", slow: "warn", unreachable: "bad", dead: "bad" };
/** @param {string} state */
const stateBadge = (state) => badge(TONES[state] ?? "plain", state);

/** @param {number | undefined} value @param {(value: number) => string} [format] */
const known = (value, format = count) => (typeof value === "number" ? format(value) : "–");

/** @type {import("../main.js").View} */
export function cluster({ session, monitor, signal }) {
  const notice = new Notice();
  const tiles = box("tiles");
  /** @type {Status | undefined} */
  let status;

  /** @param {Member} member */
  const nameOf = ({ node }) => {
    const roles = [node === status?.node && "this node", node === status?.leader && "leader"];
    return span(
      "row",
      clipped(node),
      ...roles.flatMap((role) => (role ? [badge("plain", role)] : [])),
    );
  };
  /** @type {Table<Member>} */
  const table = new Table(
    (row) => row.node,
    "This router runs alone. A [cluster] table in the configuration joins it to others.",
    [
      { title: "Node", cell: nameOf },
      { title: "State", cell: (row) => stateBadge(row.state) },
      { title: "Sessions", kind: "number", cell: (row) => known(row.sessions) },
      { title: "Log applied", kind: "number", cell: (row) => known(row.applied) },
      { title: "Queued for it", kind: "number", cell: (row) => known(row.queued_bytes, bytes) },
    ],
  );

  /** @type {Table<import("../model/monitor.js").NodeChange>} */
  const changes = new Table(
    (change) => change,
    "No node has changed its state since this page joined.",
    [
      { title: "Time", cell: ({ time }) => clock(time) },
      { title: "Node", cell: ({ node }) => clipped(node) },
      { title: "State", kind: "wrap", cell: (row) => stateBadge(row.state) },
    ],
  );
  const history = card("Changes", [], monitor.nodesNotice.element, changes.element);

  poll(signal, notice, async () => {
    status = await session.ask("spillway.cluster.status").catch((error) => {
      if (!isError(error, "wamp.error.no_such_procedure")) throw error;
    });
    if (status?.node === "local" && status.nodes.length <= 1) status = undefined;
    table.show(status?.nodes ?? []);
    tiles.hidden = history.hidden = !status;
    if (!status) return;
    if (monitor.nodesNotice.element.hidden) changes.show(monitor.nodeChanges);
    const up = status.nodes.filter(({ state }) => state === "up").length;
    fill(
      tiles,
      tile("Nodes up", `${up} of ${status.nodes.length}`),
      tile("Leader", status.leader || "none"),
      tile("Log applied", known(status.applied)),
      tile("Lag", known(status.lag)),
      tile("Rebuilds", known(status.rebuilds)),
    );
  });
  tiles.hidden = history.hidden = true;
  return [tiles, card("Nodes", [], notice.element, table.element), history];
}
