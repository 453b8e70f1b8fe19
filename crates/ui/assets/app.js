// Chooses the page by the address, keeps its data fresh, and draws the frame round it.

import { ask, hasToken, signIn, signOut } from "./api.js";
import { ClusterPage } from "./cluster.js";
import { ComponentPage } from "./component.js";
import { h, update } from "./dom.js";
import { sentence } from "./findings.js";
import { clock } from "./format.js";
import { live } from "./live.js";
import { TopologyPage } from "./topology.js";

const THEME = "pampero-theme";
const prefersDark = matchMedia("(prefers-color-scheme: dark)");

let page = new ClusterPage();
let session = null;
let failure = null;
let ticketFailure = null;
let loadedAt = null;
let timer;
let isLoading = false;
let isOutdated = false;

const theme = () => localStorage.getItem(THEME) ?? (prefersDark.matches ? "dark" : "light");

function banner() {
  const other = theme() === "dark" ? "light" : "dark";
  const switchTheme = () => {
    // Going back to the system's theme follows the system again.
    if (prefersDark.matches === (other === "dark")) localStorage.removeItem(THEME);
    else localStorage.setItem(THEME, other);
    draw();
  };
  const leave = () => signOut().then(navigate);
  return h(
    "header",
    { class: "banner" },
    h(
      "nav",
      { "aria-label": "Breadcrumbs" },
      h(
        "a",
        { href: "#/", class: "brand" },
        h("img", { src: "/assets/icon.svg", alt: "", width: 22, height: 22 }),
        "Pampero",
      ),
      page.trail.map(([name, href]) => [h("span", { "aria-hidden": "true" }, "/"), h("a", { href }, name)]),
    ),
    h(
      "div",
      { class: "tools" },
      session?.user && h("span", { class: "hint" }, `${session.user} (${session.role})`),
      session?.user && hasToken() && h("button", { type: "button", "data-key": "leave", onclick: leave }, "Sign out"),
      h("button", { type: "button", onclick: switchTheme }, other === "dark" ? "Dark theme" : "Light theme"),
    ),
  );
}

const notice = (title, ...body) =>
  h("section", { class: "card notice", "data-key": title }, h("h1", null, title), body);

function content() {
  if (failure?.status === 401) {
    const reason = (ticketFailure ?? (hasToken() ? failure : null))?.message.split(";")[0];
    return notice(
      "Sign in",
      reason && h("p", { class: "alarm" }, `${reason[0].toUpperCase()}${reason.slice(1)}.`),
      h("p", null, "Run this where you have your certificate, and open the link that it prints:"),
      h("pre", null, "pampero ui"),
      h(
        "p",
        { class: "hint" },
        sentence(`If this address is not the one in the link, add \`--url ${location.origin}\`.`),
      ),
    );
  }
  if (failure && (failure.status === 404 || !page.data)) {
    const title = failure.status === 404 ? "Not found" : "No answer yet";
    return notice(title, h("p", null, sentence(failure.message)), h("a", { href: "#/" }, "Back to the cluster"));
  }
  const stale = failure && sentence(`${failure.message}. These figures are from ${clock(loadedAt)}; trying again.`);
  return [
    stale && h("p", { class: "stale", role: "alert" }, stale),
    page.data && session ? page.render(session) : null,
  ];
}

function draw() {
  document.documentElement.dataset.theme = theme();
  document.title = [...page.trail.map(([name]) => name).toReversed(), "Pampero"].join(" · ");
  const main = h("main", { tabindex: -1, "data-key": location.hash.split("?")[0] }, content());
  update(document.getElementById("app"), [banner(), main]);
  if (page.data && session && !failure) page.reveal?.();
}

// One request at a time, so that answers cannot come out of order.
async function load() {
  clearTimeout(timer);
  isOutdated = isLoading;
  if (isLoading) return;
  isLoading = true;
  const asked = page;
  let error = null;
  try {
    session ??= await ask("/api/session");
    await asked.load();
    loadedAt = Date.now();
  } catch (thrown) {
    error = thrown;
    if (error.status === 401) session = null;
  }
  isLoading = false;
  if (asked === page) failure = error;
  if (isOutdated || !document.hidden) timer = setTimeout(load, isOutdated ? 0 : page.intervalMs);
  draw();
}

function parts() {
  try {
    return location.hash.split("?")[0].split("/").slice(1).map(decodeURIComponent);
  } catch {
    return [];
  }
}

async function navigate() {
  const [kind, name, , component] = parts();
  if (kind === "sign-in") {
    history.replaceState(null, "", "#/");
    ticketFailure = await signIn(name).then(
      () => null,
      (error) => error,
    );
  }
  if (kind !== "topology" || !name) page = new ClusterPage();
  else page = component ? new ComponentPage(name, component) : new TopologyPage(name);
  [session, failure] = [null, null];
  draw();
  scrollTo(0, 0);
  document.querySelector("main").focus({ preventScroll: true });
  load();
}

live.addEventListener("redraw", draw);
live.addEventListener("reload", load);
addEventListener("hashchange", navigate);
addEventListener("resize", draw);
prefersDark.addEventListener("change", draw);
document.addEventListener("visibilitychange", load);
navigate();
