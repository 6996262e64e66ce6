// The overview's tiles and charts. Both take each figure from the same field of the monitor.
import { bytes, compact, count, plural } from "../model/format.js";
import { bar, box, fill, tile } from "../parts/dom.js";
import { chartCard } from "../parts/live_chart.js";
import { Notice } from "../parts/messages.js";

/** @typedef {import("../parts/live_chart.js").Series} Series */

/** @type {Series[]} */
const RATES = [
  { label: "Events", color: "--blue", value: ({ rates }) => rates.events },
  { label: "Publications", color: "--teal", value: ({ rates }) => rates.publications },
  { label: "Calls", color: "--violet", value: ({ rates }) => rates.calls },
  { label: "Dropped", color: "--bad", value: ({ rates }) => rates.dropped },
];
/** @type {Series[]} */
const SPACE = [
  { label: "In memory", color: "--blue", value: ({ stats }) => stats.memory.used },
  { label: "On disk", color: "--amber", value: ({ stats }) => stats.disk.used },
];

/** @param {import("../main.js").Context} context */
export function totals({ monitor, signal }) {
  const notice = new Notice();
  const tiles = box("tiles");
  const charts = box(
    "columns",
    chartCard({ title: "Messages per second", series: RATES, format: compact }, monitor, signal),
    chartCard(
      { title: "Backlog", series: SPACE, format: bytes, isStackOfBytes: true },
      monitor,
      signal,
    ),
  );
  const update = () => {
    notice.show(monitor.statsError);
    tiles.hidden = charts.hidden = !monitor.stats;
    if (monitor.stats) fill(tiles, ...tilesOf(monitor.stats, monitor.samples.at(-1)?.rates));
  };
  update();
  monitor.addEventListener("change", update, { signal });
  return [notice.element, tiles, charts];
}

/** @param {import("../model/monitor.js").Stats} stats @param {import("../model/monitor.js").Rates} [rates] */
function tilesOf(stats, rates) {
  const perSecond = (/** @type {number | undefined} */ rate) =>
    rate === undefined ? "–" : `${compact(rate)}/s`;
  const withBacklog = stats.backlogs.burst + stats.backlogs.transport;
  return [
    tile("Sessions", count(stats.sessions), `${count(withBacklog)} with a backlog`),
    tile("Parked", count(stats.parked_sessions), "waiting to resume"),
    tile("Events", perSecond(rates?.events), `${perSecond(rates?.publications)} published`),
    tile("Waiting", count(stats.queued_events), "events to deliver"),
    tile("Dropped", count(stats.dropped), `and ${plural(stats.evictions, "eviction")}`),
    spaceTile("Backlog in memory", stats.memory),
    spaceTile("Backlog on disk", stats.disk),
  ];
}

/** @param {string} title @param {{used: number, budget: number}} space */
function spaceTile(title, { used, budget }) {
  if (budget === 0) return tile(title, "off");
  const share = used / budget;
  return tile(title, bytes(used), `of ${bytes(budget)}`, bar(share, share > 0.8 ? "warn" : ""));
}
