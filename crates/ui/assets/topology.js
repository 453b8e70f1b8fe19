// A topology's page.

import { buttons, rebalancer } from "./actions.js";
import { askAbout } from "./api.js";
import { charts, span } from "./charts.js";
import { h } from "./dom.js";
import { findings } from "./findings.js";
import { bytes, count, moment, percent, plural, time, uptime } from "./format.js";
import { Graph } from "./graph.js";
import { componentUrl, options, setOptions, topologyUrl } from "./live.js";
import { errors, Log, summaryColumns, Tap } from "./panels.js";
import { alarming, empty, figure, pill, table, text, tiles } from "./widgets.js";

const TABS = ["components", "errors", "workers", "logs", "checkpoints", "tuples"];

const chosenTab = () => TABS.find((tab) => tab === options().get("tab")) ?? TABS[0];

function components(topology) {
  const name = (it) => [
    h("a", { href: componentUrl(topology.name, it.name) }, it.name),
    it.is_bottleneck && [" ", pill("bottleneck", "bad")],
  ];
  const columns = [
    text("Component", name, (it) => it.name),
    text(
      "Kind",
      (it) => it.kind,
      (it) => it.kind,
    ),
    figure("Executors", (it) => it.executors, count),
    ...summaryColumns((it) => it.kind === "bolt"),
  ];
  return table("Components", columns, topology.components, (it) => it.name);
}

function workers(topology) {
  const log = (it) =>
    h("button", { type: "button", class: "link", onclick: () => setOptions({ tab: "logs", worker: it.index }) }, "Log");
  const trouble = ({ fault, last_crash: crash }) =>
    (fault ?? crash) &&
    h("pre", { class: fault ? "alarm" : null }, fault ? "" : "Last crash: ", (fault ?? crash).message);
  const columns = [
    text("Worker", (it) => it.index),
    text("Address", (it) => `${it.host}:${it.port}`),
    text("State", (it) => pill(it.state)),
    figure(
      "Process",
      (it) => it.pid,
      (pid) => pid ?? "–",
    ),
    figure("Executors", (it) => it.executors.length, count),
    figure(
      "Restarts",
      (it) => it.restarts,
      (value) => alarming(value, count(value)),
    ),
    figure("CPU", (it) => it.cpu_cores, percent, "100% is one core"),
    figure("Memory", (it) => it.memory_bytes, bytes),
    text("Log", log),
    text("Fault", trouble),
  ];
  return table("Workers", columns, topology.workers, (it) => it.index);
}

function checkpoints({ checkpoint: last }, seen) {
  if (!last) return empty("This topology takes no checkpoints.");
  const columns = [
    figure("Number", (it) => it.number, count),
    text("As of", (it) => moment(it.at_ms)),
    figure("Took", (it) => it.took_ms, time),
    figure("Size", (it) => it.bytes, bytes),
    figure("Written", (it) => it.written_bytes, bytes),
    text("Location", (it) => h("pre", null, it.location)),
  ];
  return [
    tiles([
      ["Completed", count(last.completed)],
      ["Failed", alarming(last.failures, count(last.failures))],
      ["Rollbacks", alarming(last.rollbacks, count(last.rollbacks))],
      ["Last restore took", time(last.restore_ms)],
    ]),
    h("p", { class: "hint bar" }, "The latest at each look, two seconds apart, so numbers may be skipped."),
    seen.length > 0 ? table("Checkpoints", columns, seen.toReversed()) : empty("None has been committed yet."),
  ];
}

function tabs(topology) {
  const move = (event) => {
    const step = { ArrowLeft: TABS.length - 1, ArrowRight: 1 }[event.key];
    if (!step || event.altKey) return;
    setOptions({ tab: TABS[(TABS.indexOf(chosenTab()) + step) % TABS.length] });
    document.querySelector("[role=tab][aria-selected=true]").focus();
  };
  const tab = (name) => {
    const isChosen = name === chosenTab();
    return h(
      "button",
      {
        type: "button",
        role: "tab",
        "aria-selected": `${isChosen}`,
        tabindex: isChosen ? 0 : -1,
        onclick: () => setOptions({ tab: name }),
      },
      name[0].toUpperCase() + name.slice(1),
      name === "errors" && topology.errors.length > 0 && [" ", pill(count(topology.errors.length), "bad")],
    );
  };
  return h("div", { role: "tablist", onkeydown: move }, TABS.map(tab));
}

export class TopologyPage {
  intervalMs = 1000;
  #graph = new Graph();
  #log = new Log();
  #tap = new Tap(true);
  #wasLinkedToTab = options().has("tab");

  constructor(name) {
    this.name = name;
    this.trail = [[name, topologyUrl(name)]];
  }

  async load() {
    this.data = await askAbout(this.name, `?span_ms=${span()}`);
    if (chosenTab() === "logs") await this.#log.load(this.name);
    if (chosenTab() === "tuples") await this.#tap.load(this.data.topology);
  }

  render(session) {
    const { topology, all_clear: allClear, chart } = this.data;
    const panels = {
      components,
      errors,
      workers,
      logs: () => this.#log.render(topology),
      checkpoints: () => checkpoints(topology, this.data.checkpoints),
      tuples: () => this.#tap.render(topology, session),
    };
    const facts = [
      topology.guarantee,
      plural(topology.workers.length, "worker"),
      `up ${uptime(topology.uptime_ms)}`,
      topology.owner,
    ];
    return [
      h(
        "div",
        { class: "title" },
        h("h1", null, topology.name),
        pill(topology.status),
        h("span", { class: "hint" }, facts.filter(Boolean).join(" · ")),
        buttons(topology, session),
      ),
      findings(topology.findings, allClear, topology, rebalancer(topology, session)),
      this.#graph.render(topology),
      charts(chart, "spout", topology),
      h(
        "section",
        { class: "card", id: "details" },
        tabs(topology),
        h("div", { role: "tabpanel", "data-key": chosenTab() }, panels[chosenTab()](topology)),
      ),
    ];
  }

  reveal() {
    this.#graph.reveal();
    this.#log.reveal();
    if (this.#wasLinkedToTab) document.getElementById("details").scrollIntoView();
    this.#wasLinkedToTab = false;
  }
}
