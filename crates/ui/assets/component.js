// A component's page.

import { rebalancer } from "./actions.js";
import { askAbout } from "./api.js";
import { charts, span } from "./charts.js";
import { h, svg } from "./dom.js";
import { findings } from "./findings.js";
import { amount, count, percent, plural, rate, time } from "./format.js";
import { Histograms } from "./histogram.js";
import { componentUrl, topologyUrl } from "./live.js";
import { errors, summaryColumns, Tap } from "./panels.js";
import { alarming, card, empty, figure, pill, table, text, tiles } from "./widgets.js";

const ACTIVITIES = [
  ["busy", "Working", "first"],
  ["outside", "Its process is working", "first"],
  ["ready", "Waiting for its thread", "second"],
  ["blocked", "Blocked by a reader", "fourth"],
  ["limited", "At its limit of pending tuples", "fourth"],
  ["checkpoint", "Waiting for a checkpoint", "second"],
  ["paused", "Paused for an outage", "third"],
  ["retrying", "Backing off after an error", "third"],
  ["opening", "Opening", "third"],
  ["inactive", "Inactive", "rest"],
  ["ended", "At the end of its input", "rest"],
  ["idle", "Idle", "rest"],
];

function timeBar(shares) {
  const spent = ACTIVITIES.filter(([name]) => shares[name] >= 0.005);
  let left = 0;
  const slice = ([name, , tone]) => {
    left += shares[name];
    return svg("rect", {
      class: tone,
      x: `${(left - shares[name]) * 100}%`,
      width: `${shares[name] * 100}%`,
      height: 10,
    });
  };
  const key = ([name, label, tone]) =>
    h("span", { class: `key ${tone}` }, `${label} `, h("b", null, percent(shares[name])));
  return card(
    "Its last ten seconds",
    spent.map(key),
    svg("svg", { class: "time", "aria-hidden": "true" }, spent.map(slice)),
  );
}

function streams(topology, { kind, inputs, outputs }) {
  const stream = text("Stream", (it) => h("span", { title: it.fields.join(", ") }, it.stream));
  const perSecond = figure("Tuples/s", (it) => it.per_second, amount);
  const outcomes = [
    figure("Acked", (it) => it.acked, count),
    figure(
      "Failed",
      (it) => it.failed,
      (value) => alarming(value, count(value)),
    ),
  ];
  const read = [
    text("From", (it) => h("a", { href: componentUrl(topology.name, it.from) }, it.from)),
    stream,
    text("Grouping", (it) => it.grouping),
    perSecond,
    ...outcomes,
  ];
  const emitted = [
    stream,
    text("Fields", (it) => h("span", { class: "wraps" }, it.fields.join(", "))),
    perSecond,
    figure("Emitted", (it) => it.tuples, count),
    figure("Transferred", (it) => it.transferred, count, "The copies that went to tasks"),
    ...(kind === "spout" ? outcomes : []),
  ];
  return h(
    "div",
    { class: kind === "bolt" ? "pair" : null, "data-key": "streams" },
    kind === "bolt" && card("Inputs", null, table("Inputs", read, inputs)),
    card("Outputs", null, outputs.length > 0 ? table("Outputs", emitted, outputs) : empty("It emits nothing.")),
  );
}

const OWN_METRICS = [
  text("Name", (it) => it.name),
  text("Kind", (it) => (it.spread ? "histogram" : "counter")),
  figure("Count", (it) => it.total, count),
  figure("Count/s", (it) => it.per_second, amount),
  ...["mean", "p50", "p95", "p99"].map((name) => figure(name, (it) => it.spread?.[name], amount)),
];

function headline(it) {
  const isBolt = it.kind === "bolt";
  const causes = Object.entries(it.failures).filter(([, number]) => number > 0);
  return tiles([
    isBolt && ["In", rate(it.per_second.executed)],
    ["Out", rate(it.per_second.emitted)],
    ["Busy", percent(it.capacity)],
    isBolt && ["Execute, p50", time(it.execute_ms?.p50)],
    isBolt && ["Execute, p99", time(it.execute_ms?.p99)],
    [isBolt ? "Held" : "Pending", count(it.pending)],
    !isBolt && ["Source lag", count(it.source_lag)],
    it.watermark_lag_ms != null && ["Watermark lag", time(it.watermark_lag_ms)],
    causes.length === 0 && ["Failed", "0"],
    ...causes.map(([cause, number]) => [`Failed: ${cause.replace("_", " ")}`, alarming(number, count(number))]),
  ]);
}

export class ComponentPage {
  intervalMs = 1000;
  #tap;
  #histograms;

  constructor(name, component) {
    [this.name, this.component, this.#tap] = [name, component, new Tap(false, component)];
    this.#histograms = new Histograms(component);
    this.trail = [
      [name, topologyUrl(name)],
      [component, componentUrl(name, component)],
    ];
  }

  async load() {
    this.data = await askAbout(this.name, `?${new URLSearchParams({ component: this.component, span_ms: span() })}`);
    await Promise.all([this.#tap, this.#histograms].map((part) => part.load(this.data.topology)));
  }

  render(session) {
    const { topology, chart, tasks } = this.data;
    const it = topology.components.find((component) => component.name === this.component);
    const rebalance = rebalancer(topology, session);
    const log = (task) =>
      h("a", { href: `${topologyUrl(topology.name)}?tab=logs&worker=${task.worker}`, title: "Its log" }, task.worker);
    const columns = [
      text(
        "Task",
        (task) => (task.tasks > 1 ? `${task.task} and ${task.tasks - 1} more` : task.task),
        (task) => task.task,
      ),
      text("Worker", log, (task) => task.worker),
      ...summaryColumns(() => it.kind === "bolt"),
    ];
    const change = h(
      "button",
      { type: "button", disabled: !rebalance, onclick: () => rebalance({ [it.name]: it.executors }) },
      "Rebalance…",
    );
    return [
      h(
        "div",
        { class: "title" },
        h("h1", null, it.name),
        it.is_bottleneck && pill("bottleneck", "bad"),
        h("span", { class: "hint" }, `${it.kind} · ${plural(it.executors, "executor")} · ${plural(it.tasks, "task")}`),
        h("div", { class: "tools" }, change),
      ),
      findings(
        topology.findings.filter((finding) => finding.component === it.name),
        false,
        topology,
        rebalance,
      ),
      headline(it),
      it.draws && this.#histograms.render(topology, session),
      timeBar(it.time),
      charts(chart, it.kind, topology),
      streams(topology, it),
      card(
        "Tasks",
        null,
        table("Tasks", columns, tasks, (task) => task.task),
      ),
      it.metrics.length > 0 && card("Its own metrics", null, table("Its own metrics", OWN_METRICS, it.metrics)),
      card("Errors", null, errors(topology, it.name)),
      card("Tuples", null, this.#tap.render(topology, session)),
    ];
  }
}
