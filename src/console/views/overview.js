// The first screen: the verdict, the totals, and who is or was behind.
import { backlogTable, causeBadge } from "./backlogs.js";
import { bar, box, card, element, fill, span, tile } from "../parts/dom.js";
import { bytes, clock, compact, count, duration, plural } from "../model/format.js";
import { chartCard } from "../parts/live_chart.js";
import { explain, Notice } from "../parts/messages.js";
import { poll } from "../parts/poll.js";
import { Table } from "../parts/table.js";
import { judge } from "../model/verdict.js";

const BACKLOGS_JUDGED = 50;
const BACKLOGS_SHOWN = 6;
const EPISODES_SHOWN = 8;
const SIGNS = { good: "✓", warn: "~", bad: "!", plain: "?" };

/** @typedef {import("../model/monitor.js").Episode} Episode */

/** @type {import("../main.js").View} */
export function overview(context) {
  const { monitor, signal } = context;
  const [verdict, backlogs] = verdictAndBacklogs(context);
  const tiles = box("tiles");
  const charts = box("columns", ratesChart(context), backlogChart(context));
  const episodes = episodeTable(context.names);

  const update = () => {
    tiles.hidden = charts.hidden = !monitor.stats;
    if (monitor.stats) fill(tiles, ...totals(monitor.stats, monitor.samples.at(-1)?.rates));
    episodes.element.hidden = !monitor.episodesNotice.element.hidden;
    episodes.show(monitor.episodes.slice(0, EPISODES_SHOWN));
  };
  update();
  monitor.addEventListener("change", update, { signal });

  const history = card("Who fell behind", [], monitor.episodesNotice.element, episodes.element);
  return [verdict, monitor.statsNotice.element, scopeOfTotals(context), tiles, charts, backlogs, history];
}

/** In a cluster the verdict covers every node, and the totals do not. @param {import("../main.js").Context} context */
function scopeOfTotals({ session, names }) {
  const note = element("p", { class: "muted" });
  note.hidden = true;
  void names.learn([session.id]).then(() => {
    const node = names.get(session.id)?.node;
    note.hidden = !node || node === "local";
    fill(note, `The totals and charts are those of node ${node}. Backlogs are ranked across all nodes.`);
  });
  return note;
}

/** @param {import("../main.js").Context} context */
function verdictAndBacklogs(context) {
  const { session, names, monitor, signal } = context;
  const sign = element("span", { class: "sign", "aria-hidden": "true" });
  const headline = element("h1", { "aria-live": "polite" });
  const detail = element("p");
  const verdict = element("section", { "aria-label": "Verdict" }, sign, headline, detail);
  /** @param {import("../model/verdict.js").Verdict} outcome */
  const pronounce = (outcome) => {
    verdict.className = `verdict ${outcome.tone}`;
    fill(sign, SIGNS[outcome.tone]);
    fill(headline, outcome.headline);
    fill(detail, outcome.detail);
  };
  pronounce({
    tone: "plain",
    headline: "Looking at the backlogs",
    detail: "The router has not answered yet.",
  });

  const notice = new Notice();
  const table = backlogTable(context, {
    whenEmpty: "No connected session has a backlog.",
    onChange: () => hurry(),
  });
  /** @type {import("./backlogs.js").Backlog[]} */
  let earlier = [];
  const hurry = poll(signal, notice, async () => {
    /** @type {import("./backlogs.js").Backlog[]} */
    const all = await session
      .ask("spillway.session.slowest", { limit: BACKLOGS_JUDGED })
      .catch((error) => {
        pronounce({ tone: "plain", headline: "The backlogs are unknown", detail: explain(error) });
        throw error;
      });
    const backlogs = all.filter(({ cause }) => cause !== "none");
    await names.learn(backlogs.map((backlog) => backlog.session));
    await table.show(backlogs.slice(0, BACKLOGS_SHOWN));
    const blocked = monitor.stats?.backlogs.transport;
    const parked = monitor.stats?.parked_sessions;
    const nameOf = (/** @type {number} */ id) => names.text(id);
    const [lastEpisode] = monitor.episodes;
    const now = Date.now();
    pronounce(judge({ backlogs: all, earlier, blocked, parked, lastEpisode, nameOf, now }));
    earlier = all;
  });
  const link = element("a", { href: "#sessions" }, "All sessions");
  return [verdict, card("Largest backlogs", [link], notice.element, table.element)];
}

/** @param {import("../model/monitor.js").Stats} stats @param {import("../model/monitor.js").Rates} [rates] */
function totals(stats, rates) {
  /** @param {string} title @param {{used: number, budget: number}} space */
  const budgetTile = (title, { used, budget }) =>
    budget === 0
      ? tile(title, "off")
      : tile(
          title,
          bytes(used),
          `of ${bytes(budget)}`,
          bar(used / budget, used > 0.8 * budget ? "warn" : ""),
        );
  const perSecond = (/** @type {number | undefined} */ rate) =>
    rate === undefined ? "–" : `${compact(rate)}/s`;
  return [
    tile(
      "Sessions",
      count(stats.sessions),
      `${count(stats.backlogs.burst + stats.backlogs.transport)} with a backlog`,
    ),
    tile("Parked", count(stats.parked_sessions), "waiting to resume"),
    tile("Events", perSecond(rates?.events), `from ${perSecond(rates?.publications)} published`),
    tile("Backlog", bytes(stats.queued_bytes), plural(stats.queued_events, "event")),
    tile("Dropped", count(stats.dropped), `in all, and ${plural(stats.evictions, "eviction")}`),
    budgetTile("Memory budget", stats.memory),
    budgetTile("Disk budget", stats.disk),
  ];
}

/** @param {import("../main.js").Context} context */
function ratesChart({ monitor, signal }) {
  /** @type {import("../parts/live_chart.js").Series[]} */
  const series = [
    { label: "Events", color: "--blue", value: ({ rates }) => rates.events },
    { label: "Publications", color: "--teal", value: ({ rates }) => rates.publications },
    { label: "Calls", color: "--violet", value: ({ rates }) => rates.calls },
    { label: "Dropped", color: "--bad", value: ({ rates }) => rates.dropped },
  ];
  return chartCard({ title: "Messages per second", series, format: compact }, monitor, signal);
}

/** @param {import("../main.js").Context} context */
function backlogChart({ monitor, signal }) {
  /** @type {import("../parts/live_chart.js").Series[]} */
  const series = [
    {
      label: "In memory",
      color: "--blue",
      value: ({ stats }) => Math.max(0, stats.queued_bytes - stats.spilled_bytes),
    },
    { label: "On disk", color: "--amber", value: ({ stats }) => stats.spilled_bytes },
  ];
  return chartCard(
    { title: "Backlog", series, format: bytes, isStackOfBytes: true },
    monitor,
    signal,
  );
}

/** @param {Episode} episode */
function outcomeOf({ began, end }) {
  if (!end) return span("ink warn", `Behind for ${duration(Date.now() - began)}`);
  const verb = { recovered: "Caught up", evicted: "Evicted", left: "Left" }[end.how];
  const dropped =
    end.dropped === undefined ? "" : `, ${end.dropped ? count(end.dropped) : "none"} dropped`;
  return `${verb} after ${duration(end.at - began)}${dropped}`;
}

/** @param {import("../model/names.js").Names} names @returns {Table<Episode>} */
function episodeTable(names) {
  return new Table((episode) => episode, "No backlog has crossed a limit since this page joined.", [
    { title: "Time", cell: ({ began }) => clock(began) },
    { title: "Session", cell: ({ session }) => names.label(session) },
    { title: "Cause", cell: ({ cause }) => causeBadge(cause) },
    { title: "Limit", cell: ({ limit }) => limit },
    { title: "Outcome", kind: "wrap", cell: outcomeOf },
  ]);
}
