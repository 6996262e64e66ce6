// One search over the sessions that are connected, parked or ended, and those that fell behind.
import { tally } from "../model/format.js";
import { bindToAddress } from "../parts/address.js";
import { box, searchBox, select } from "../parts/dom.js";
import { listCard } from "../parts/list_card.js";
import { explain } from "../wamp/errors.js";
import { backlogTable } from "./backlogs.js";
import { endedCard } from "./ended.js";
import { episodeCard } from "./episodes.js";
import { parkedCard } from "./parked.js";

/**
 * What the cards of this view are to list.
 * @typedef {object} Search
 * @property {() => {contains?: string, limit: number}} query
 * @property {HTMLElement[]} inputs the controls that change it
 */

/** @type {import("../main.js").View} */
export function sessions(context) {
  const text = searchBox("Authid, address or part of an id");
  const limit = select(
    { 20: "20 rows each", 200: "200 rows each", 1000: "1,000 rows each" },
    { "aria-label": "Rows" },
  );
  bindToAddress(text, "find");
  bindToAddress(limit, "rows");
  /** @type {Search} */
  const search = {
    query: () => ({ contains: text.value.trim() || undefined, limit: Number(limit.value) }),
    inputs: [text, limit],
  };
  const cards = [connectedCard, parkedCard, endedCard, episodeCard];
  return [box("row toolbar", text, limit), ...cards.map((make) => make(context, search))];
}

/** @param {import("../main.js").Context} context @param {Search} search */
function connectedCard(context, search) {
  const { session, names, trends, signal } = context;
  const order = select(
    { backlog: "Largest backlog first", received: "Busiest sender first" },
    { "aria-label": "Order" },
  );
  bindToAddress(order, "by");
  const table = backlogTable(context, {
    whenEmpty: "No such session is connected.",
    columns: ["state", "backlog", "oldest", "unconfirmed", "dropped", "policy", "sends"],
    onChange: () => list.hurry(),
  });
  const spec = {
    title: "Connected sessions",
    table: table.element,
    controls: [order],
    inputs: [order, ...search.inputs],
  };
  const list = listCard(spec, signal, async () => {
    const query = search.query();
    const rows = await session.ask("spillway.session.slowest", { ...query, by: order.value });
    await table.show(trends.assess(rows, performance.now()));
    if (names.refusal) return `Only ids are shown. ${explain(names.refusal)}`;
    return tally(rows.length, "session", query.limit);
  });
  return list.element;
}
