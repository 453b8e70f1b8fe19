// A histogram bolt's latest window: the estimates, drawn over the exact counts.

import { mayChange } from "./actions.js";
import { askAbout } from "./api.js";
import { ceiling, pageWidth } from "./charts.js";
import { h, svg } from "./dom.js";
import { amount, count, moment, plural } from "./format.js";
import { options, redraw, setOptions } from "./live.js";
import { card, choice, empty } from "./widgets.js";

const BOX = { height: 220, left: 56, right: 34, top: 8, bottom: 28 };
const LABEL_WIDTH = 110;

// The first cell and the last have no outer edge.
const edge = (edges, at) => `${edges[at] ?? (at === 0 ? "−∞" : "∞")}`;

function caption(it) {
  const facts = [
    `${moment(it.start)} to ${moment(it.end)}`,
    `${plural(it.readings, "reading")} in ${plural(it.cells, "cell")}`,
    `${plural(it.buckets, "bucket")} by ${it.algorithm}, deviation ${count(it.deviation)}`,
    it.cells_a_bar > 1 && `a bar is ${plural(it.cells_a_bar, "cell")}`,
    it.outside > 0 && `${plural(it.outside, "far reading")} not drawn`,
    it.skipped > 0 && `${count(it.skipped)} missing`,
  ];
  return h("p", { class: "hint caption" }, facts.filter(Boolean).join(" · "));
}

function plot({ exact, estimates, edges, marks }, pointed, point) {
  const [width, top] = [pageWidth() - 2, Math.max(2, ceiling(Math.max(...exact, ...estimates)))];
  const step = (width - BOX.left - BOX.right) / exact.length;
  const x = (bar) => BOX.left + bar * step;
  const y = (value) => BOX.top + (BOX.height - BOX.top - BOX.bottom) * (1 - value / top);
  const barAt = (event) => Math.floor((event.clientX - event.currentTarget.getBoundingClientRect().x - x(0)) / step);
  const bar = (value, at) =>
    svg("rect", {
      class: at === pointed ? "plain" : "plain faint",
      x: x(at),
      y: y(value),
      width: Math.max(step - 1, step / 2),
      height: y(0) - y(value),
    });
  const steps = estimates.map((value, at) => `${at === 0 ? "M" : "L"}${x(at)},${y(value)}h${step}`);
  const labelled = [...edges.keys()].filter((at) => at % Math.ceil(LABEL_WIDTH / step) === 0);
  return svg(
    "svg",
    {
      class: "chart",
      width,
      height: BOX.height,
      role: "img",
      "aria-label": `Estimated and exact counts from ${edge(edges, 0)} to ${edge(edges, exact.length)}`,
      onpointermove: (event) => point(barAt(event)),
      onpointerleave: () => point(null),
    },
    [0, top / 2, top].map((value) => [
      svg("line", { class: "grid", x1: x(0), x2: x(exact.length), y1: y(value), y2: y(value) }),
      svg("text", { class: "end", x: x(0) - 6, y: y(value) + 4 }, amount(value)),
    ]),
    labelled.map((at) => svg("text", { x: x(at), y: BOX.height - 6 }, edge(edges, at))),
    exact.map(bar),
    svg("path", { class: "line second", d: marks.map((at) => `M${x(at)},${y(0) + 2}v6`).join("") }),
    svg("path", { class: "line first", d: steps.join("") }),
  );
}

export class Histograms {
  #pictures = [];
  #error;
  #pointed = null;

  constructor(component) {
    this.component = component;
  }

  async load(topology) {
    const isWanted = topology.components.find((it) => it.name === this.component)?.draws;
    if (!isWanted || this.#error?.status === 403) return;
    try {
      const body = { component: this.component, pictures: true };
      const { samples } = await askAbout(topology.name, "/tap", { method: "POST", body });
      this.#pictures = samples
        .map((it) => ({ key: it.stream, ...JSON.parse(it.tuple) }))
        .toSorted((one, other) => one.key.localeCompare(other.key, "en", { numeric: true }));
      this.#error = null;
    } catch (error) {
      this.#error = error;
    }
  }

  render(topology, session) {
    const it = this.#pictures.find(({ key }) => key === options().get("key")) ?? this.#pictures[0];
    const excuse = mayChange(topology, session)
      ? (this.#error?.message ?? (it ? null : "No window has closed yet."))
      : "Only its owner or an admin can see its histograms.";
    if (excuse) return card("Histogram", null, empty(excuse));
    const at = this.#pointed in it.exact ? this.#pointed : null;
    const key = (tone, label, values) =>
      h("span", { class: `key ${tone}` }, `${label} `, values && at != null && h("b", null, amount(values[at])));
    const point = (bar) => {
      this.#pointed = bar;
      redraw();
    };
    const keys = this.#pictures.map(({ key }) => [key, key]);
    return card(
      "Histogram",
      [
        h("span", { class: "hint" }, at != null && `${edge(it.edges, at)} to ${edge(it.edges, at + 1)}`),
        key("plain", "Exact", it.exact),
        key("first", "Estimate", it.estimates),
        key("second", "A bucket begins"),
        it.key !== "" && choice("Key", keys, it.key, (key) => setOptions({ key })),
      ],
      it.exact.length > 0 ? plot(it, at, point) : empty("Its latest window has no readings."),
      caption(it),
    );
  }
}
