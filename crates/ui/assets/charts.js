// Throughput and latency over time.

import { h, svg } from "./dom.js";
import { amount, clock, rate, time } from "./format.js";
import { options, redraw, setOptions } from "./live.js";
import { card, choice } from "./widgets.js";

const SPANS = [
  [120_000, "2 minutes"],
  [600_000, "10 minutes"],
  [10_800_000, "3 hours"],
  [86_400_000, "1 day"],
];
const BOX = { height: 150, left: 56, right: 34, top: 8, bottom: 22 };

// Where the pointer is along the charts, from 0 to 1.
let pointer = null;

export const span = () => SPANS.find(([ms]) => `${ms}` === options().get("span"))?.[0] ?? SPANS[0][0];

export const pageWidth = () => Math.min(document.documentElement.clientWidth, 1600) - 48;

// A round number that is no less.
export function ceiling(value) {
  const power = 10 ** Math.floor(Math.log10(value || 1));
  return [1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10].map((step) => step * power).find((it) => it >= value);
}

function plot(title, { points, latest }, series, [axis, legend], tools) {
  const width = (document.documentElement.clientWidth < 900 ? pageWidth() : (pageWidth() - 12) / 2) - 2;
  const [end, inner] = [points.at(-1)?.at_ms ?? Date.now(), width - BOX.left - BOX.right];
  const top = ceiling(Math.max(0, ...points.flatMap((point) => series.map(([key]) => point[key] ?? 0))));
  const x = (ms) => BOX.left + inner * (1 - (end - ms) / span());
  const y = (value) => BOX.top + (BOX.height - BOX.top - BOX.bottom) * (1 - value / top);
  const shown = pointer == null ? latest : points.find((it) => it.at_ms >= end - span() * (1 - pointer));
  const line = (key) =>
    points.map((it, at) =>
      it[key] == null ? "" : `${points[at - 1]?.[key] == null ? "M" : "L"}${x(it.at_ms)},${y(it[key])}h0`,
    );
  const point = (event) => {
    const offset = event && event.clientX - event.currentTarget.getBoundingClientRect().x;
    pointer = event && Math.min(Math.max((offset - BOX.left) / inner, 0), 1);
    redraw();
  };
  const key = ([name, label, tone]) =>
    h("span", { class: `key ${tone}` }, `${label} `, h("b", null, legend(shown?.[name])));
  return card(
    title,
    [series.map(key), tools],
    svg(
      "svg",
      {
        class: "chart",
        width,
        height: BOX.height,
        role: "img",
        "aria-label": `${title} over time`,
        onpointermove: point,
        onpointerleave: () => point(null),
      },
      [0, top / 2, top].map((value) => [
        svg("line", { class: "grid", x1: BOX.left, x2: BOX.left + inner, y1: y(value), y2: y(value) }),
        svg("text", { class: "end", x: BOX.left - 6, y: y(value) + 4 }, axis(value)),
      ]),
      [1, 0.75, 0.5, 0.25, 0]
        .map((back) => end - span() * back)
        .map((ms) => svg("text", { x: x(ms), y: BOX.height - 6 }, clock(ms))),
      series.toReversed().map(([name, , tone]) => svg("path", { class: `line ${tone}`, d: line(name).join("") })),
      pointer != null &&
        shown &&
        svg("line", { class: "cursor", x1: x(shown.at_ms), x2: x(shown.at_ms), y1: y(0), y2: y(top) }),
    ),
  );
}

export function charts(points, kind, topology) {
  const history = { points, latest: topology.status === "finished" ? null : points.at(-1) };
  const flows = [
    kind === "bolt" ? ["executed", "In", "first"] : ["acked", "Acked", "first"],
    ["emitted", kind === "bolt" ? "Out" : "Emitted", "second"],
    ["failed", "Failed", "third"],
  ];
  const latencies = [
    ["p50_ms", "p50", "first"],
    ["p99_ms", "p99", "fourth"],
  ];
  return h(
    "div",
    { class: "pair", "data-key": "charts" },
    plot("Throughput", history, flows, [amount, (value) => (value == null ? "–" : rate(value))]),
    plot(
      kind === "bolt" ? "Process latency" : "Complete latency",
      history,
      latencies,
      [time, time],
      choice("Last", SPANS, span(), (ms) => setOptions({ span: ms })),
    ),
  );
}
