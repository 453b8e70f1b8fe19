// What pages ask of the application round them.

export const live = new EventTarget();

export const redraw = () => live.dispatchEvent(new Event("redraw"));

export const reload = () => live.dispatchEvent(new Event("reload"));

export const topologyUrl = (name) => `#/topology/${encodeURIComponent(name)}`;

export const componentUrl = (name, component) => `${topologyUrl(name)}/component/${encodeURIComponent(component)}`;

export const options = () => new URLSearchParams(location.hash.split("?")[1]);

// They are in the address, so that it can be shared.
export function setOptions(changes) {
  const all = new URLSearchParams({ ...Object.fromEntries(options()), ...changes });
  history.replaceState(null, "", `${location.hash.split("?")[0]}?${all}`);
  redraw();
  reload();
}

let toastTimer;

export function toast(text) {
  const element = document.getElementById("toast");
  element.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => element.replaceChildren(), 5000);
}
