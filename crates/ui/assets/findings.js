// What `pampero why` says.

import { h } from "./dom.js";
import { plural } from "./format.js";
import { componentUrl, redraw } from "./live.js";

import { folded } from "./widgets.js";

const SHOWN = 3;
let showsAll = false;

// Names and commands are between backticks.
export function sentence(words, topology) {
  return words.split("`").map((part, at) => {
    if (at % 2 === 0) return part;
    const isComponent = topology?.components.some((component) => component.name === part);
    return isComponent ? h("a", { href: componentUrl(topology.name, part) }, part) : h("code", null, part);
  });
}

function finding(it, topology, rebalance) {
  const quoted = (label, words) => words && h("div", { class: "quoted" }, h("span", null, label), folded(words));
  const cure = { [it.component]: it.executors };
  return h(
    "li",
    { class: it.severity, "data-key": `${it.topic} ${it.component}` },
    h(
      "div",
      null,
      h("p", null, h("strong", null, sentence(it.summary, topology)), " ", sentence(it.details.join(" "), topology)),
      quoted("Error", it.error),
      quoted("Example", it.example),
    ),
    it.executors && rebalance
      ? h(
          "button",
          { type: "button", class: "primary", onclick: () => rebalance(cure) },
          `Rebalance to ${it.executors}…`,
        )
      : null,
  );
}

export function findings(all, allClear, topology, rebalance) {
  const toggle = () => {
    showsAll = !showsAll;
    redraw();
  };
  const more = showsAll ? "Show fewer" : `Show ${plural(all.length - SHOWN, "more finding")}`;
  return h(
    "ul",
    { class: "findings", "aria-label": "Findings" },
    allClear && h("li", { class: "clear" }, h("p", null, sentence(allClear, topology))),
    all.slice(0, showsAll ? all.length : SHOWN).map((it) => finding(it, topology, rebalance)),
    all.length > SHOWN &&
      h("li", { class: "more", "data-key": "more" }, h("button", { type: "button", onclick: toggle }, more)),
  );
}
