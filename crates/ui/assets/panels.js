// The parts that a topology's page and a component's have in common, or that ask for data of their own.

import { mayChange } from "./actions.js";
import { askAbout } from "./api.js";
import { h } from "./dom.js";
import { sentence } from "./findings.js";
import { amount, clock, count, moment, time, uptime } from "./format.js";
import { componentUrl, options, redraw, setOptions } from "./live.js";
import { alarming, choice, empty, figure, folded, meter, table, text } from "./widgets.js";

const SAMPLES_SHOWN = 40;

export function errors(topology, component) {
  const all = topology.errors.filter((error) => component == null || error.component === component).toReversed();
  if (all.length === 0) return empty("No errors.");
  const age = (error) => h("span", { class: "hint" }, ` ${uptime(Math.max(topology.at_ms - error.at_ms, 0))} ago`);
  const columns = [
    text("Last seen", (error) => [moment(error.at_ms), age(error)]),
    !component &&
      text("Component", (error) => h("a", { href: componentUrl(topology.name, error.component) }, error.component)),
    figure("Task", (error) => error.task, String),
    figure("Times", (error) => error.count, count),
    text("Message", (error) => folded(error.message)),
  ];
  return table("Errors", columns, all);
}

// The columns of anything that has a summary: a component or a task.
export function summaryColumns(isBolt) {
  const ofBolt = (value) => (row) => (isBolt(row) ? value(row) : null);
  const optional = (show) => (value) => (value == null ? "–" : show(value));
  return [
    figure(
      "In/s",
      ofBolt((row) => row.per_second.executed),
      amount,
    ),
    figure("Out/s", (row) => row.per_second.emitted, amount),
    figure("Acked", (row) => row.total.acked, count),
    figure(
      "Failed",
      (row) => row.total.failed,
      (value) => alarming(value, count(value)),
    ),
    figure("Busy", (row) => row.capacity, meter, "Storm's capacity: how much of the time its busiest executor works"),
    figure(
      "Blocked",
      (row) => row.time.blocked ?? 0,
      (share) => meter(share, "calm"),
      "How much of the time it waits for a reader",
    ),
    figure(
      "Queue",
      ofBolt((row) => row.queue_fill),
      optional((share) => meter(share, "calm")),
      "How full its fullest input queue is",
    ),
    figure(
      "Pending",
      (row) => row.pending,
      count,
      "A spout's tuples that are not acked, or the inputs that a bolt holds",
    ),
    figure("p50", (row) => row.latency_ms?.p50, time, "The median time until the ack"),
    figure("p99", (row) => row.latency_ms?.p99, time),
  ];
}

const refusal = (error) => error && h("p", { class: "empty" }, sentence(error.message));

export class Log {
  #text = "";
  #error;
  #follows = true;

  #which = () => ({ worker: options().get("worker") ?? 0, output: options().get("output") === "true" });

  async load(name) {
    const element = document.querySelector(".log");
    // Reading further up holds the text still.
    const isScrolledUp = element && element.scrollTop + element.clientHeight < element.scrollHeight - 4;
    if (isScrolledUp && !this.#follows) return;
    try {
      this.#text = (await askAbout(name, `/log?${new URLSearchParams(this.#which())}`)).text;
      this.#error = null;
    } catch (error) {
      this.#error = error;
    }
    this.#follows = true;
  }

  render(topology) {
    const { worker, output } = this.#which();
    const choose = (changes) => {
      this.#follows = true;
      setOptions(changes);
    };
    const workers = topology.workers.map((it) => [it.index, `${it.index} on ${it.host}:${it.port}`]);
    const kinds = [
      [false, "Log"],
      [true, "Standard output"],
    ];
    return [
      h(
        "div",
        { class: "tools bar" },
        choice("Worker", workers, worker, (value) => choose({ worker: value })),
        choice("Show", kinds, output, (value) => choose({ output: value })),
        h("span", { class: "hint" }, "The last lines. Scroll up to hold them still."),
      ),
      refusal(this.#error) ??
        (this.#text
          ? h("pre", { class: "log", tabindex: 0, "aria-label": "Log" }, this.#text)
          : empty("Nothing has been written.")),
    ];
  }

  reveal() {
    const element = document.querySelector(".log");
    if (element && this.#follows) element.scrollTop = element.scrollHeight;
    this.#follows &&= !element;
  }
}

export class Tap {
  #samples = [];
  #cursor = {};
  #tapped;
  #error;

  constructor(isOn, component) {
    this.isOn = isOn;
    this.component = component;
  }

  #which(topology) {
    const named = this.component ?? options().get("tap");
    const component = topology.components.find((it) => it.name === named) ?? topology.components[0];
    const emits = component.outputs.some((it) => !it.stream.startsWith("$"));
    const input = component.kind === "bolt" && (!emits || options().get("input") === "true");
    return { component: component.name, input, hasBoth: emits && component.kind === "bolt" };
  }

  async load(topology) {
    if (!this.isOn) return;
    const { component, input } = this.#which(topology);
    if (this.#tapped !== `${component} ${input}`)
      [this.#tapped, this.#samples, this.#cursor] = [`${component} ${input}`, [], {}];
    try {
      const body = { component, input, cursor: this.#cursor };
      const { samples, cursor } = await askAbout(topology.name, "/tap", { method: "POST", body });
      [this.#cursor, this.#error] = [cursor, null];
      this.#samples = [...samples.toReversed(), ...this.#samples].slice(0, SAMPLES_SHOWN);
    } catch (error) {
      this.#error = error;
      this.isOn = error.status !== 403;
    }
  }

  render(topology, session) {
    if (!mayChange(topology, session)) return empty("Only its owner or an admin can see its tuples.");
    const { component, input, hasBoth } = this.#which(topology);
    const toggle = () => {
      this.isOn = !this.isOn;
      redraw();
    };
    const sides = [
      [false, "What it emits"],
      [true, "What it reads"],
    ];
    const columns = [
      text("Time", (it) => clock(it.at_ms)),
      text("Stream", (it) => `${it.component}:${it.stream}`),
      figure("Task", (it) => it.task, String),
      text("Tuple", (it) => h("pre", null, it.tuple)),
    ];
    const waiting = this.isOn ? "Waiting for a tuple…" : "Sampling shows a few live tuples a second.";
    return [
      h(
        "div",
        { class: "tools bar" },
        h("button", { type: "button", onclick: toggle }, this.isOn ? "Stop sampling" : "Start sampling"),
        !this.component &&
          choice(
            "Component",
            topology.components.map((it) => [it.name, it.name]),
            component,
            (tap) => setOptions({ tap }),
          ),
        hasBoth && choice("Show", sides, input, (value) => setOptions({ input: value })),
      ),
      refusal(this.#error) ?? (this.#samples.length > 0 ? table("Tuples", columns, this.#samples) : empty(waiting)),
    ];
  }
}
