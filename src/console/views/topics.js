// The topics and patterns that have subscribers, and who provides them.
import { count, plural } from "../model/format.js";
import { bindToAddress, linkTo } from "../parts/address.js";
import { sessionCell, uriCell } from "../parts/cells.js";
import { badge, box, button, element, searchBox, span } from "../parts/dom.js";
import { listCard } from "../parts/list_card.js";
import { dialog } from "../parts/messages.js";
import { Table } from "../parts/table.js";
import { explain, isForbidden } from "../wamp/errors.js";

const TOPICS_SHOWN = 50;
const SUBSCRIBERS_SHOWN = 100;

/**
 * @typedef {{group: string, session: number}} Owner
 * @typedef {{topic: string, match: string, subscription: number, subscribers: number, owners?: Owner[]}} Topic
 */

/** @type {import("../main.js").View} */
export function topics({ session, names, signal }) {
  const search = searchBox("Filter topics");
  bindToAddress(search, "find");
  const label = (/** @type {number} */ id) => sessionCell(id, names.authid(id));
  /** @type {unknown} */
  let ownersRefusal;

  /** @param {Topic} row */
  const listSubscribers = async ({ topic, subscription }) => {
    const title = `Subscribers of ${topic}`;
    try {
      /** @type {number[]} */
      const all = await session.ask("wamp.subscription.list_subscribers", { subscription });
      const ids = all.slice(0, SUBSCRIBERS_SHOWN);
      await names.learn(ids);
      const list = element("ul", {}, ...ids.map((id) => element("li", {}, label(id))));
      if (all.length > ids.length)
        list.append(element("li", {}, `and ${count(all.length - ids.length)} more`));
      dialog(title, list);
    } catch (error) {
      dialog(title, explain(error));
    }
  };

  /** @param {Topic} row */
  const ownersOf = ({ owners = [] }) => {
    if (owners.length === 0) return span("muted", ownersRefusal ? "unknown" : "–");
    const line = (/** @type {Owner} */ owner) =>
      box(
        "row",
        label(owner.session),
        ...(owner.group !== "default" ? [badge("plain", owner.group)] : []),
      );
    return box("", ...owners.map(line));
  };

  /** @param {Topic} row */
  const actions = (row) => {
    const { topic, match } = row;
    const tail = () => (location.hash = linkTo("tail", { topic, match }));
    return span(
      "row end",
      button("Subscribers", () => listSubscribers(row), {
        "aria-label": `Subscribers of ${topic}`,
      }),
      button("Tail", tail, { "aria-label": `Tail ${topic}` }),
    );
  };

  /** @type {Table<Topic>} */
  const table = new Table((row) => row.subscription, "No such topic has a subscriber.", [
    { title: "Topic", kind: "text", cell: ({ topic }) => uriCell(topic) },
    {
      title: "Match",
      cell: ({ match }) => (match === "exact" ? span("muted", match) : badge("plain", match)),
    },
    { title: "Subscribers", kind: "number", cell: ({ subscribers }) => count(subscribers) },
    { title: "Owner", kind: "text", cell: ownersOf },
    { title: "Actions", kind: "actions", cell: actions },
  ]);

  /** @param {Topic} row */
  const addOwners = async (row) => {
    if (row.match !== "exact" || ownersRefusal) return;
    try {
      row.owners = (await session.ask("spillway.listen.get", { topic: row.topic })).owners;
    } catch (error) {
      if (!isForbidden(error)) throw error;
      ownersRefusal = error;
    }
  };

  const spec = { title: "Topics", table: table.element, controls: [search] };
  const card = listCard(spec, signal, async () => {
    /** @type {{total: number, topics: Topic[]}} */
    const { total, topics: rows } = await session.ask("spillway.topic.list", {
      contains: search.value.trim(),
      limit: TOPICS_SHOWN,
    });
    await Promise.all(rows.map(addOwners));
    await names.learn(rows.flatMap(({ owners = [] }) => owners.map((owner) => owner.session)));
    table.show(rows);
    const shown =
      total > rows.length
        ? `${rows.length} of ${count(total)} topics. A topic whose whole name you type comes first, and then those with the most subscribers.`
        : `${plural(total, "topic")}.`;
    return ownersRefusal ? `${shown} Owners are not shown. ${explain(ownersRefusal)}` : shown;
  });
  return [card.element];
}
