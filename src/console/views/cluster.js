// The nodes of the cluster, as the one that serves this page sees them.
import { bytes, clock, count, moment } from "../model/format.js";
import { allNodes, nodesUp, runsAlone, troubleOf } from "../model/nodes.js";
import { nameCell, withRemark } from "../parts/cells.js";
import { badge, box, card, element, fill, span, tile } from "../parts/dom.js";
import { listCard } from "../parts/list_card.js";
import { Notice } from "../parts/messages.js";
import { poll } from "../parts/poll.js";
import { Table } from "../parts/table.js";

/**
 * @typedef {import("../model/nodes.js").Member} Member
 * @typedef {import("../model/nodes.js").Status} Status
 */

/** @type {Record<string, import("../parts/dom.js").Tone>} */
const TONES = { up: "good", slow: "warn", unreachable: "bad", dead: "bad" };

/** @param {Member} member */
function stateCell({ state, since_ms: since }) {
  const made = badge(TONES[state] ?? "plain", state);
  return since ? withRemark(made, `since ${moment(since)}`) : made;
}

/** @param {number | undefined} value @param {(value: number) => string} [format] */
const known = (value, format = count) => (typeof value === "number" ? format(value) : "–");

/** For the overview. It is hidden while every node is up. @param {import("../main.js").Context} context */
export function clusterWarning({ session, signal }) {
  const warning = element("p", { class: "notice bad", role: "alert", hidden: "" });
  let isAlone = false;
  // Failures are for the cluster's own view to show.
  poll(signal, new Notice(), async () => {
    if (isAlone) return;
    const status = await session.ask("spillway.cluster.status");
    isAlone = runsAlone(status);
    const trouble = troubleOf(status);
    warning.hidden = trouble === "";
    fill(warning, trouble);
  });
  return warning;
}

/** @type {import("../main.js").View} */
export function cluster({ session, monitor, signal }) {
  /** @type {Status | undefined} */
  let status;

  /** @param {Member} member */
  const nodeCell = ({ node }) => {
    const roles = [node === status?.node && "this node", node === status?.leader && "leader"];
    const badges = roles.flatMap((role) => (role ? [badge("plain", role)] : []));
    return span("row", nameCell(node), ...badges);
  };
  /** @type {Table<Member>} */
  const nodes = new Table(
    (row) => row.node,
    "This router runs alone. A [cluster] table in the configuration joins it to others.",
    [
      { title: "Node", kind: "text", cell: nodeCell },
      { title: "State", cell: stateCell },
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
      { title: "Node", kind: "text", cell: ({ node }) => nameCell(node) },
      { title: "State", kind: "wide", cell: (change) => stateCell(change) },
    ],
  );
  const [tiles, changesNotice] = [box("tiles"), new Notice()];
  const history = card("Changes", [], changesNotice.element, changes.element);
  tiles.hidden = history.hidden = true;

  const list = listCard({ title: "Nodes", table: nodes.element }, signal, async () => {
    /** @type {Status} */
    const latest = (status = await session.ask("spillway.cluster.status"));
    const isAlone = (tiles.hidden = history.hidden = runsAlone(latest));
    nodes.show(isAlone ? [] : allNodes(latest));
    changesNotice.show(monitor.nodesError);
    if (!monitor.nodesError) changes.show(monitor.nodeChanges);
    fill(
      tiles,
      tile("Nodes up", nodesUp(latest)),
      tile("Leader", latest.leader || "none"),
      tile("Log applied", known(latest.applied)),
      tile("Lag", known(latest.lag)),
      tile("Rebuilds", known(latest.rebuilds)),
    );
    return "";
  });
  return [tiles, list.element, history];
}
