// A topology's components, with the rates between them.

import { h, svg } from "./dom.js";
import { amount, percent, plural, rate } from "./format.js";
import { layout } from "./layout.js";
import { componentUrl, redraw } from "./live.js";
import { card, empty, loadTone } from "./widgets.js";

const ROOMY = { width: 150, height: 50, across: 92, gap: 20, margin: 20, letters: 16, showsRates: true };
const TIGHT = { width: 80, height: 30, across: 36, gap: 11, margin: 18, letters: 10, showsRates: false };
const MOST_ROOMY = 16;
const MOST_DRAWN = 300;
// Smaller text cannot be read, so past this the graph scrolls.
const LEAST_SCALE = 0.8;
const MOST_HEIGHT = 400;
const LABEL_PLACES = [0.5, 0.68, 0.32, 0.8, 0.2];

function edgesOf(components) {
  const inputs = components.flatMap((to) => to.inputs.map((input) => ({ ...input, to: to.name })));
  return [...Map.groupBy(inputs, (input) => `${input.from} ${input.to}`).values()].map((all) => ({
    from: all[0].from,
    to: all[0].to,
    rate: all.reduce((sum, input) => sum + input.per_second, 0),
    isAside: all.every((input) => input.stream.startsWith("$")),
    title: all
      .map((it) => `${it.from} → ${it.to}, stream ${it.stream} (${it.grouping}): ${rate(it.per_second)}`)
      .join("\n"),
  }));
}

function curve(path, width) {
  const steps = path.slice(1).map((next, at) => {
    const middle = (path[at].x + width + next.x) / 2;
    const through = at + 2 < path.length ? `H${next.x + width}` : "";
    return `C${middle},${path[at].y} ${middle},${next.y} ${next.x},${next.y}${through}`;
  });
  return `M${path[0].x + width},${path[0].y}${steps.join("")}`;
}

// The first place along an edge's last or first curve that no other label has.
function placeLabel(path, { width, showsRates }, taken) {
  const along = ([from, to], t) => ({
    x: from.x + width + (to.x - from.x - width) * (1.5 * t * (1 - t) + t ** 3),
    y: from.y + (to.y - from.y) * t * t * (3 - 2 * t),
  });
  const places = [path.slice(-2), path.slice(0, 2)].flatMap((ends) => LABEL_PLACES.map((t) => along(ends, t)));
  // A tight gap has room for one label across, so there it is level with the end that has no other edge.
  const [from, to] = path.slice(-2);
  const ends = to.before.length > 1 ? [from, to] : [to, from];
  if (!showsRates) places.unshift(...ends.map(({ y }) => ({ x: (from.x + width + to.x) / 2, y })));
  const place = places.find((it) =>
    taken.every((other) => Math.abs(other.x - it.x) > 30 || Math.abs(other.y - it.y) > 11),
  );
  if (place) taken.push(place);
  return place;
}

function describe(it) {
  const { emitted, executed, failed } = it.per_second;
  const facts = [
    `${it.name}: ${it.kind}`,
    it.is_bottleneck && "the bottleneck",
    plural(it.executors, "executor"),
    `${percent(it.capacity)} busy`,
    it.kind === "bolt" && `${rate(executed)} in`,
    `${rate(emitted)} out`,
    failed > 0 && `${rate(failed)} failed`,
  ];
  return facts.filter(Boolean).join(", ");
}

function shorten(name, letters) {
  return name.length <= letters ? name : `${name.slice(0, letters - 4)}…${name.slice(-3)}`;
}

export class Graph {
  zoom = 1;
  #shape;
  #laid;
  #current;
  #shownBottleneck;

  #layOut(names, edges, size) {
    const pairs = edges.map((edge) => [edge.from, edge.to]);
    const shape = JSON.stringify([names, pairs]);
    if (shape !== this.#shape) {
      const laid = layout(names, pairs, size);
      const taken = [];
      this.#shape = shape;
      this.#laid = { ...laid, labels: laid.paths.map((path) => placeLabel(path, size, taken)) };
    }
    return this.#laid;
  }

  // The graph is one stop for Tab, and the arrow keys go from node to node.
  #move(event) {
    const [across, down] =
      { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key] ?? [];
    const from = this.#laid.nodes.get(event.target.dataset.key);
    if (!from || across == null || event.altKey) return;
    event.preventDefault();
    const isThatWay = (it) => (across ? (it.x - from.x) * across > 0 : it.x === from.x && (it.y - from.y) * down > 0);
    const distance = (it) => Math.abs(it.x - from.x) * 100 + Math.abs(it.y - from.y);
    const [nearest] = [...this.#laid.nodes.values()]
      .filter(isThatWay)
      .sort((one, other) => distance(one) - distance(other));
    this.#current = nearest?.name ?? from.name;
    redraw();
    document.querySelector(".graph a[tabindex='0']").focus();
  }

  #node(it, topology, size, isCurrent) {
    const { x, y } = this.#laid.nodes.get(it.name);
    const { width, height, showsRates } = size;
    const blamed = topology.findings.find(
      (one) => one.component === it.name && one.severity === "problem" && one.topic !== "spout",
    );
    const flag = it.is_bottleneck
      ? "bottleneck"
      : { workers: "failing", failures: "failing", watermark: "holds time back" }[blamed?.topic];
    const inset = showsRates ? 12 : 6;
    const label = (left, top, attributes, words) => svg("text", { x: left, y: top, ...attributes }, words);
    const flow = it.kind === "bolt" ? it.per_second.executed : it.per_second.emitted;
    return svg(
      "a",
      {
        href: componentUrl(topology.name, it.name),
        class: `node ${it.kind}${flag ? " flagged" : ""}`,
        transform: `translate(${x},${y - height / 2})`,
        tabindex: isCurrent ? 0 : -1,
        "data-key": it.name,
        "aria-label": describe(it),
      },
      svg("title", null, describe(it)),
      svg("rect", { class: "box", width, height, rx: it.kind === "spout" ? 13 : 5 }),
      label(inset, showsRates ? 19 : 17, { class: "name" }, shorten(it.name, size.letters)),
      showsRates && label(inset, 35, { class: "small" }, `×${it.executors} · ${rate(flow)}`),
      showsRates && label(width - inset, 35, { class: "small end" }, percent(it.capacity)),
      svg("rect", { class: "track", x: inset, y: height - (showsRates ? 9 : 8), width: width - 2 * inset, height: 3 }),
      svg("rect", {
        class: loadTone(it.capacity),
        x: inset,
        y: height - (showsRates ? 9 : 8),
        width: (width - 2 * inset) * it.capacity,
        height: 3,
      }),
      flag && label(width / 2, -4, { class: "flag" }, flag),
    );
  }

  render(topology) {
    const { components } = topology;
    if (components.length > MOST_DRAWN)
      return card("Graph", null, empty(`It is drawn for up to ${MOST_DRAWN} components.`));
    const [edges, size] = [edgesOf(components), components.length <= MOST_ROOMY ? ROOMY : TIGHT];
    const { paths, labels, width, height } = this.#layOut(
      components.map((it) => it.name),
      edges,
      size,
    );
    const room = Math.min(document.documentElement.clientWidth, 1600) - 66;
    const scale = Math.max(Math.min(room / width, MOST_HEIGHT / height, 1.1), LEAST_SCALE) * this.zoom;
    const fastest = Math.max(1, ...edges.map((edge) => edge.rate));
    const bottleneck = components.find((it) => it.is_bottleneck)?.name;
    const current = [this.#current, bottleneck, components[0].name].find((name) => this.#laid.nodes.has(name));
    const line = (edge, at) =>
      svg(
        "path",
        {
          class: `edge${edge.isAside ? " aside" : ""}${edge.to === bottleneck ? " hot" : ""}`,
          d: curve(paths[at], size.width),
          "stroke-width": 1 + 2 * Math.sqrt(edge.rate / fastest),
          "marker-end": "url(#arrow)",
        },
        svg("title", null, edge.title),
      );
    const label = (edge, at) =>
      labels[at] && !(edge.isAside && edge.rate === 0)
        ? svg("text", { class: "rate", ...labels[at], dy: -4 }, (size.showsRates ? rate : amount)(edge.rate))
        : null;
    const zoomer = (sign, name, factor) => {
      const onclick = () => {
        this.zoom = Math.min(Math.max(this.zoom * factor, 0.125), 4);
        redraw();
      };
      return h("button", { type: "button", class: "square", "aria-label": name, title: name, onclick }, sign);
    };
    const arrow = { id: "arrow", viewBox: "0 0 8 8", refX: 7, refY: 4, markerWidth: 8, markerHeight: 8 };
    return card(
      "Graph",
      [
        h("span", { class: "hint" }, "Edges show tuples a second, and bars how busy a component is"),
        zoomer("−", "Zoom out", 0.8),
        zoomer("+", "Zoom in", 1.25),
      ],
      h(
        "div",
        { class: `graph ${size.showsRates ? "roomy" : "tight"}`, onkeydown: (event) => this.#move(event) },
        svg(
          "svg",
          { viewBox: `0 0 ${width} ${height}`, width: width * scale, height: height * scale },
          svg("marker", { ...arrow, markerUnits: "userSpaceOnUse" }, svg("path", { d: "M0,0L8,4L0,8z" })),
          svg("g", null, edges.map(line)),
          svg("g", null, edges.map(label)),
          svg(
            "g",
            null,
            components.map((it) => this.#node(it, topology, size, it.name === current)),
          ),
        ),
      ),
    );
  }

  // Scrolls the graph, but not the page, to a bottleneck that is new.
  reveal() {
    const node = document.querySelector(".graph .flagged");
    if (!node || node.dataset.key === this.#shownBottleneck) return;
    this.#shownBottleneck = node.dataset.key;
    const frame = node.closest(".graph");
    const [inner, outer] = [node, frame].map((element) => element.getBoundingClientRect());
    frame.scrollBy(inner.x + inner.width / 2 - outer.x - outer.width / 2, inner.y - outer.y - outer.height / 2);
  }
}
