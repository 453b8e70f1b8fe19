// Asks the console for its state, and sends it what the dispatcher wants.

import { MapView } from "./map.js";
import { byId, count, showPanel } from "./panel.js";

const REFRESH_MS = 500;
// With more vehicles than this, only the chosen one's route is drawn.
const MOST_ROUTES = 100;

let chosen = null;
let place = null;
let complaint = { until: 0 };

async function ask(path, method = "GET", body = undefined) {
  const response = await fetch(path, {
    method,
    body: JSON.stringify(body),
    headers: { "content-type": "application/json" },
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

function warn(text) {
  const shown = Date.now() < complaint.until ? complaint.text : text;
  Object.assign(byId("alert"), { textContent: shown, hidden: !shown });
}

// Makes a handler that shows why it has failed.
const trying =
  (action) =>
  async (...given) => {
    given[0]?.preventDefault?.();
    try {
      await action(...given);
    } catch ({ message }) {
      complaint = { text: message, until: Date.now() + 6000 };
      warn();
    }
  };

const atlas = await ask("api/map");
byId("addresses").append(...atlas.addresses.map((address) => new Option(address)));

function showPlace(road) {
  place = road;
  byId("place").hidden = !road;
  view.show({ section: road?.section });
  if (!road) return;
  const delay = road.percent === null ? "Closed" : road.percent > 100 ? `${road.percent - 100}% slower` : "Free";
  byId("place-name").textContent = road.name || "A road with no name";
  byId("place-facts").textContent = `${delay}, and on ${count(road.vehicles.length, "route")}`;
  byId("close").hidden = road.percent === null;
}

const actions = {
  choose(id) {
    chosen = id === chosen ? null : id;
    view.show({ chosen });
  },
  cancel: trying((id) => ask(`api/rides/${id}`, "DELETE")),
  reopen: trying((section) => ask(`api/closures/${section}`, "DELETE")),
  removeStop: trying((id) => ask(`api/stops/${encodeURIComponent(chosen)}/${encodeURIComponent(id)}`, "DELETE")),
};

const view = new MapView(byId("map"), atlas, async ([lon, lat], vehicle) => {
  if (vehicle) actions.choose(vehicle.id);
  else showPlace(await ask(`api/road?lat=${lat}&lon=${lon}`).catch(() => null));
});

const { pickup, dropoff, riders } = byId("shuttle").elements;
const addStop = (address) => ask("api/stops", "POST", { vehicle: chosen, address });
const atPlace = {
  close: (lat, lon) => ask("api/closures", "POST", { lat, lon }),
  "from-here": (lat, lon) => Object.assign(pickup, { value: `${lat},${lon}` }),
  "to-here": (lat, lon) => Object.assign(dropoff, { value: `${lat},${lon}` }),
  "stop-here": (lat, lon) => addStop(`${lat},${lon}`),
};
for (const [id, action] of Object.entries(atPlace)) {
  byId(id).onclick = trying(async () => {
    await action(place.at[1], place.at[0]);
    showPlace(null);
  });
}
byId("shuttle").onsubmit = trying(async () => {
  await ask("api/rides", "POST", { pickup: pickup.value, dropoff: dropoff.value, riders: riders.valueAsNumber });
  byId("shuttle").reset();
});
byId("stop").onsubmit = trying(async () => {
  await addStop(byId("stop").elements.address.value);
  byId("stop").reset();
});
document.onkeydown = ({ key }) => key === "Escape" && showPlace(null);

async function refresh() {
  try {
    const state = await ask("api/state");
    const only = state.vehicles.length > MOST_ROUTES ? `?vehicle=${encodeURIComponent(chosen ?? "")}` : "";
    view.show({ ...state, routes: (await ask(`routes.geojson${only}`)).features });
    showPanel(state, { chosen, timed: atlas.timed }, actions);
    warn(state.routing ? "" : "The routes topology is not being heard.");
  } catch {
    warn("The console does not answer. This is what it last said.");
  }
  setTimeout(refresh, REFRESH_MS);
}
refresh();
