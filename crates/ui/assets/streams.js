// The streams that topologies share.

import { h } from "./dom.js";
import { amount, count } from "./format.js";
import { componentUrl, topologyUrl } from "./live.js";
import { card, figure, pill, table, text } from "./widgets.js";

const TONES = { live: "good", finished: "calm" };

function reader({ topology, component, lag, missed, refusal }) {
  const trouble = refusal ? "refused" : missed > 0 && `missed ${count(missed)}`;
  return h(
    "div",
    { title: refusal },
    h("a", { href: componentUrl(topology, component) }, topology),
    lag > 0 && h("span", { class: "hint" }, ` ${count(lag)} behind`),
    trouble && h("span", { class: "alarm" }, ` ${trouble}`),
  );
}

const COLUMNS = [
  text(
    "Name",
    (it) => it.name,
    (it) => it.name,
  ),
  text("State", (it) => pill(it.state, TONES[it.state] ?? "plain")),
  text("Publisher", (it) =>
    it.state === "live" ? h("a", { href: topologyUrl(it.publisher) }, it.publisher) : it.publisher,
  ),
  text("Readers", (it) => it.readers.map(reader)),
  text("Fields", (it) => h("span", { class: "wraps" }, it.fields.join(", "))),
  text("Labels", (it) => it.labels.map((label) => pill(label, "warn"))),
  text("Archive", (it) => h("span", { title: it.archive }, it.archive ? "yes" : "no")),
  figure("Tuples/s", (it) => it.rate, amount),
];

export const sharedStreams = (streams) =>
  streams.length > 0 &&
  card(
    "Shared streams",
    null,
    table("Shared streams", COLUMNS, streams, (it) => it.name),
  );
