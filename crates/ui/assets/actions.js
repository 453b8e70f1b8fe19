// The buttons that change a topology. They use Storm's REST API, as a script would.

import { ask } from "./api.js";
import { h } from "./dom.js";
import { sentence } from "./findings.js";
import { plural } from "./format.js";
import { reload, toast } from "./live.js";

const operate = (topology, operation, body) =>
  ask(`/api/v1/topology/${topology.id}/${operation}`, { method: "POST", body });

const field = (label, name, value, least) =>
  h(
    "label",
    { class: "field" },
    h("span", null, label),
    h("input", { type: "number", name, value, min: least, max: 100_000, required: true }),
  );

const waitField = (topology) =>
  field("Seconds to wait for tuples in flight", "$wait", Math.min(Math.ceil(topology.drain_ms / 1000), 100_000), 0);

// `carryOut` gets the form's numbers by name, and returns what to say.
function dialog(title, verb, tone, body, carryOut) {
  const refusal = h("p", { class: "alarm", role: "alert" });
  const confirm = h("button", { type: "submit", class: tone }, verb);
  const onsubmit = async (event) => {
    event.preventDefault();
    confirm.disabled = true;
    try {
      toast(await carryOut(new Map([...new FormData(event.target)].map(([name, value]) => [name, Number(value)]))));
      element.close();
      reload();
    } catch (error) {
      refusal.replaceChildren(...sentence(error.message));
      confirm.disabled = false;
    }
  };
  const cancel = h(
    "button",
    { type: "button", autofocus: tone === "danger", onclick: () => element.close() },
    "Cancel",
  );
  const form = h("form", { onsubmit }, h("h2", null, title), body, refusal, h("footer", null, cancel, confirm));
  const element = h("dialog", { "aria-label": title, onclose: () => element.remove() }, form);
  document.body.append(element);
  element.showModal();
  return element;
}

function rebalance(topology, suggested = {}) {
  const { name, components, wanted_workers: workers } = topology;
  const forgetful = components.filter((it) => it.keeps_state_in_memory).map((it) => `\`${it.name}\``);
  const executors = (it) =>
    field(it.name, it.name, Object.hasOwn(suggested, it.name) ? suggested[it.name] : it.executors, 1);
  const body = [
    h("p", null, "It drains, its workers restart with these sizes, and it resumes."),
    forgetful.length > 0 &&
      h("p", { class: "caution" }, sentence(`State that is kept in memory will be lost: ${forgetful.join(", ")}.`)),
    h(
      "fieldset",
      null,
      h("legend", null, `Executors of its ${plural(components.length, "component")}`),
      h("div", null, components.map(executors)),
    ),
    field("Workers", "$workers", workers, 1),
    waitField(topology),
  ];
  const element = dialog(`Rebalance ${name}`, "Rebalance", "primary", body, async (form) => {
    const changed = components
      .filter((it) => form.get(it.name) !== it.executors)
      .map((it) => [it.name, form.get(it.name)]);
    const numWorkers = form.get("$workers") === workers ? undefined : form.get("$workers");
    await operate(topology, `rebalance/${form.get("$wait")}`, {
      rebalanceOptions: { numWorkers, executors: Object.fromEntries(changed) },
    });
    return `Rebalancing ${name}`;
  });
  [...element.querySelectorAll("input")].find((input) => Object.hasOwn(suggested, input.name))?.focus();
}

function kill(topology) {
  const body = [
    h("p", null, "It drains and stops, and all but its last checkpoint is forgotten."),
    waitField(topology),
    topology.publishes &&
      h(
        "label",
        { class: "field" },
        h("span", null, "Even if other topologies read its streams"),
        h("input", { type: "checkbox", name: "$force", value: 1 }),
      ),
  ];
  dialog(`Kill ${topology.name}`, "Kill", "danger", body, async (form) => {
    await operate(topology, `kill/${form.get("$wait")}?force=${form.has("$force")}`);
    location.hash = "#/";
    return `Killing ${topology.name}`;
  });
}

async function setActive(topology, operation) {
  const outcome = await operate(topology, operation).then(
    () => `${topology.name} is ${operation}d`,
    (error) => error.message,
  );
  toast(outcome);
  reload();
}

// Nimbus decides. This only spares a click that it would refuse.
export const mayChange = (topology, { role, user }) =>
  role == null || role === "admin" || (role === "user" && user === topology.owner);

const hasEnded = (topology) => ["finished", "killed"].includes(topology.status);

export const rebalancer = (topology, session) =>
  mayChange(topology, session) && !hasEnded(topology) ? (suggested) => rebalance(topology, suggested) : null;

export function buttons(topology, session) {
  const isAllowed = mayChange(topology, session);
  const title = isAllowed ? null : "Only its owner or an admin can change it";
  const button = (label, onclick, isPossible, tone) =>
    h("button", { type: "button", class: tone, title, disabled: !(isAllowed && isPossible), onclick }, label);
  const [label, operation] = topology.status === "inactive" ? ["Activate", "activate"] : ["Deactivate", "deactivate"];
  return h(
    "div",
    { class: "tools" },
    button(label, () => setActive(topology, operation), !hasEnded(topology)),
    button("Rebalance…", () => rebalance(topology), !hasEnded(topology)),
    button("Kill…", () => kill(topology), true, "risky"),
  );
}
