// The cluster's page.

import { ask } from "./api.js";
import { h } from "./dom.js";
import { sentence } from "./findings.js";
import { amount, bytes, count, time, uptime } from "./format.js";
import { topologyUrl } from "./live.js";
import { sharedStreams } from "./streams.js";
import { alarming, card, figure, pill, table, text, tiles } from "./widgets.js";

const MIB = 1 << 20;

const TOPOLOGIES = [
  text(
    "Name",
    (it) => h("a", { href: topologyUrl(it.name) }, it.name),
    (it) => it.name,
  ),
  text(
    "Status",
    (it) => pill(it.status),
    (it) => it.status,
  ),
  text("Problem", (it) => h("span", { class: "alarm wraps" }, sentence(it.problem?.summary ?? ""))),
  text(
    "Owner",
    (it) => it.owner ?? "–",
    (it) => it.owner ?? "",
  ),
  figure("Uptime", (it) => it.uptime_ms, uptime),
  {
    title: "Workers",
    show: (it) => (it.workers < it.wanted_workers ? `${it.workers} of ${it.wanted_workers}` : it.workers),
  },
  figure("Emitted/s", (it) => it.spouts.per_second.emitted, amount),
  figure("Acked/s", (it) => it.spouts.per_second.acked, amount),
  figure(
    "Failed/s",
    (it) => it.spouts.per_second.failed,
    (value) => alarming(value, amount(value)),
  ),
  figure("p99", (it) => it.spouts.latency_ms?.p99, time, "The 99th percentile of the complete latency"),
];

function state(supervisor) {
  if (!supervisor.connected) return pill("not reporting", "bad");
  if (supervisor.drained) return pill(supervisor.used_slots.length > 0 ? "draining" : "drained");
  return supervisor.avoided ? pill("avoided", "warn") : pill("connected");
}

const SUPERVISORS = [
  text(
    "Id",
    (it) => it.id,
    (it) => it.id,
  ),
  text(
    "Host",
    (it) => it.host,
    (it) => it.host,
  ),
  text("State", state),
  figure("Uptime", (it) => it.uptime_ms, uptime),
  { title: "Slots used", show: (it) => `${it.used_slots.length} of ${it.slots.length}` },
  {
    title: "Cores reserved",
    show: (it) => `${amount(it.reserved.millicores / 1000)} of ${amount(it.capacity.millicores / 1000)}`,
  },
  {
    title: "Memory reserved",
    show: (it) => `${bytes(it.reserved.memory_mib * MIB)} of ${bytes(it.capacity.memory_mib * MIB)}`,
  },
];

const nothing = (words) => h("p", { class: "empty" }, sentence(words));

export class ClusterPage {
  trail = [];
  intervalMs = 2000;

  async load() {
    this.data = await ask("/api/ui/cluster");
  }

  render() {
    const { cluster, topologies, streams } = this.data;
    const total = (slots) => cluster.supervisors.reduce((sum, it) => sum + it[slots].length, 0);
    const troubled = topologies.filter((it) => it.problem).length;
    const nimbuses = [
      text("Address", (address) => address),
      text("Role", (address) => (address === cluster.leader ? pill("leader", "good") : pill("standby"))),
      figure("Uptime", (address) => cluster.uptimes_ms[address] ?? 0, uptime),
    ];
    return [
      h(
        "div",
        { class: "title" },
        h("h1", null, "Cluster"),
        h("span", { class: "hint" }, `Pampero ${cluster.version}`),
      ),
      tiles([
        ["Topologies", count(topologies.length)],
        ["With a problem", alarming(troubled, count(troubled))],
        ["Supervisors", count(cluster.supervisors.length)],
        ["Slots used", `${total("used_slots")} of ${total("slots")}`],
      ]),
      card(
        "Topologies",
        null,
        topologies.length > 0
          ? table("Topologies", TOPOLOGIES, topologies, (it) => it.name)
          : nothing("None yet. Start one with `pampero submit FILE`."),
      ),
      sharedStreams(streams),
      card(
        "Supervisors",
        null,
        cluster.supervisors.length > 0
          ? table("Supervisors", SUPERVISORS, cluster.supervisors)
          : nothing("None yet. Start one with `pampero supervisor`."),
      ),
      card("Nimbuses", null, table("Nimbuses", nimbuses, [cluster.leader, ...cluster.standbys])),
    ];
  }
}
