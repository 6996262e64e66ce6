// A live chart over the monitor's samples, drawn by Chart.js.
import { box, card, element, span } from "./dom.js";
import { HISTORY_MS } from "../model/monitor.js";

const { Chart } = /** @type {{Chart: typeof import("chart.js").Chart}} */ (
  /** @type {unknown} */ (window)
);

/**
 * @typedef {import("../model/monitor.js").Sample} Sample
 * @typedef {object} Series
 * @property {string} label
 * @property {string} color the name of a CSS variable
 * @property {(sample: Sample) => number} value
 */

/** @param {string} name */
const css = (name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();

/** @param {number} seconds before now, so at most 0 */
function ago(seconds) {
  if (seconds === 0) return "now";
  return seconds % 60 === 0 ? `−${-seconds / 60} min` : `−${Math.round(-seconds)} s`;
}

/** A round step that makes about four lines, in powers of two for bytes. @param {number} most @param {boolean} binary */
function stepFor(most, binary) {
  if (binary) return 2 ** Math.ceil(Math.log2(Math.max(most, 4096) / 4));
  const least = Math.max(most, 4) / 4;
  const unit = 10 ** Math.floor(Math.log10(least));
  return unit * ([1, 2, 5].find((factor) => factor * unit >= least) ?? 10);
}

/**
 * @param {object} spec
 * @param {string} spec.title
 * @param {Series[]} spec.series
 * @param {(value: number) => string} spec.format
 * @param {boolean} [spec.isStackOfBytes]
 * @param {import("../model/monitor.js").Monitor} monitor
 * @param {AbortSignal} signal
 */
export function chartCard({ title, series, format, isStackOfBytes = false }, monitor, signal) {
  const canvas = element("canvas", { role: "img" });
  const legend = series.map(({ label, color }) => {
    const swatch = element("i");
    swatch.style.background = `var(${color})`;
    return span("", swatch, label);
  });
  const made = card(title, [box("legend", ...legend)], box("chart", canvas));

  Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
  Chart.defaults.font.size = 11;
  /** @type {import("chart.js").Chart<"line", {x: number, y: number}[]>} */
  const chart = new Chart(canvas, {
    type: "line",
    data: { datasets: series.map(({ label }) => ({ label, data: [] })) },
    options: {
      animation: false,
      maintainAspectRatio: false,
      parsing: false,
      interaction: { mode: "index", intersect: false },
      elements: { point: { radius: 0 }, line: { borderWidth: 1.75, borderJoinStyle: "round" } },
      plugins: {
        legend: { display: false },
        tooltip: {
          callbacks: {
            title: ([item]) => ago(item.parsed.x),
            label: (item) => ` ${item.dataset.label}: ${format(item.parsed.y)}`,
          },
        },
      },
    },
  });

  const draw = () => {
    const { samples } = monitor;
    const now = monitor.stats?.uptime_ms ?? 0;
    const age = (/** @type {Sample} */ sample) => (now - sample.stats.uptime_ms) / 1000;
    series.forEach(({ color, value }, index) =>
      Object.assign(chart.data.datasets[index], {
        data: samples.map((sample) => ({ x: -age(sample), y: value(sample) })),
        borderColor: css(color),
        backgroundColor: `${css(color)}33`,
        fill: isStackOfBytes && (index === 0 ? "origin" : "-1"),
      }),
    );
    const heights = samples.map((sample) => {
      const values = series.map(({ value }) => value(sample));
      return isStackOfBytes ? values.reduce((sum, value) => sum + value) : Math.max(...values);
    });
    const most = Math.max(0, ...heights);
    const step = stepFor(most, isStackOfBytes);
    const minutes = Math.min(
      Math.ceil((samples[0] ? age(samples[0]) : 0) / 60) || 1,
      HISTORY_MS / 60_000,
    );
    const color = css("--muted");
    chart.options.scales = {
      x: {
        type: "linear",
        min: -60 * minutes,
        max: 0,
        grid: { display: false, drawBorder: false },
        ticks: { color, stepSize: minutes === 1 ? 15 : 60, callback: (x) => ago(Number(x)) },
      },
      y: {
        type: "linear",
        stacked: isStackOfBytes,
        min: 0,
        max: most === 0 ? 4 * step : Math.ceil(most / step) * step,
        grid: { color: css("--line"), drawBorder: false, drawTicks: false },
        ticks: { color, padding: 8, stepSize: step, callback: (y) => format(Number(y)) },
      },
    };
    chart.update();
    const last = samples.at(-1);
    const figures = series.map(
      ({ label, value }) => `${label} ${last ? format(value(last)) : "unknown"}`,
    );
    canvas.setAttribute("aria-label", `${title}: ${figures.join(", ")}`);
  };

  draw();
  monitor.addEventListener("change", () => document.hidden || draw(), { signal });
  document.addEventListener("themechange", draw, { signal });
  signal.addEventListener("abort", () => chart.destroy());
  return made;
}
