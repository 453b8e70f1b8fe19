// The lists beside the map. Whatever comes from outside is set as text.

const MOST_VEHICLES = 200;
const UNDER_WAY = ["waiting", "assigned", "aboard"];
const REASONS = {
  closure: "round a closure",
  conditions: "round a delay",
  strayed: "after straying",
  reopened: "reopened",
};

export const byId = (id) => document.getElementById(id);
export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

// Rows are kept from one time to the next, so that a button keeps the focus. A cell with `press` is a button.
function fill(id, rows) {
  const list = byId(id);
  while (list.children.length > rows.length) list.lastChild.remove();
  for (const [index, cells] of rows.entries()) {
    const row = list.children[index] ?? list.appendChild(document.createElement("li"));
    const tags = cells.map((cell) => (cell.press ? "button" : "span"));
    if (`${tags}` !== `${[...row.children].map((it) => it.localName)}`) {
      row.replaceChildren(...tags.map((tag) => document.createElement(tag)));
    }
    for (const [column, cell] of cells.entries()) {
      const element = row.children[column];
      const text = cell.text ?? cell;
      if (element.textContent !== text) element.textContent = text;
      Object.assign(element, { onclick: cell.press, ariaPressed: cell.isPressed ?? null });
    }
  }
}

export function showPanel(state, { chosen, timed }, actions) {
  const cost = (it) => (timed ? `${Math.max(1, Math.round(it / 60000))} min` : it.toLocaleString("en"));
  const { vehicles, sensors, closures, rides, problems } = state;
  byId("summary").textContent = `${count(vehicles.length, "vehicle")}, ${count(sensors.length, "active sensor")}`;
  fill(
    "rides",
    rides
      .toReversed()
      .map((it) => [
        `${it.pickup} → ${it.dropoff}`,
        [it.state, it.vehicle, it.detail].filter(Boolean).join(": "),
        ...(UNDER_WAY.includes(it.state) ? [{ text: "Cancel", press: () => actions.cancel(it.id) }] : []),
      ]),
  );
  fill(
    "closures",
    closures.map((it) => [
      it.name || "A road with no name",
      `until ${new Date(it.until).toLocaleTimeString([], { timeStyle: "short" })}`,
      { text: "Reopen", press: () => actions.reopen(it.section) },
    ]),
  );
  fill(
    "problems",
    problems.map((it) => [`${it.subject}: ${it.problem}`, `${new Date(it.time).toLocaleTimeString()}, ${it.detail}`]),
  );
  for (const id of ["closures", "problems"]) byId(id).parentElement.hidden = !state[id].length;

  const inOrder = vehicles.toSorted((a, b) => a.id.localeCompare(b.id, "en", { numeric: true }));
  const progress = (it) => [count(it.stops.length, "stop"), it.cost && cost(it.cost), REASONS[it.reason]];
  const rows = inOrder
    .slice(0, MOST_VEHICLES)
    .map((it) => [
      { text: it.id, press: () => actions.choose(it.id), isPressed: it.id === chosen },
      it.at ? progress(it).filter(Boolean).join(", ") : "no position",
    ]);
  if (vehicles.length > MOST_VEHICLES) rows.push([`${vehicles.length - MOST_VEHICLES} more are on the map`]);
  fill("vehicles", rows);

  const own = vehicles.find(({ id }) => id === chosen);
  byId("chosen").hidden = byId("stop-here").hidden = !own;
  byId("chosen-name").textContent = `The stops of ${chosen}`;
  fill(
    "stops",
    (own?.stops ?? []).map((it, index) => [
      `${index + 1}. ${it.name}`,
      it.cost === null ? it.state : cost(it.cost),
      ...(it.id.startsWith("stop-") ? [{ text: "Remove", press: () => actions.removeStop(it.id) }] : []),
    ]),
  );
}
