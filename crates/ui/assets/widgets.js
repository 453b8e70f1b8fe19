import { h, svg } from "./dom.js";
import { percent } from "./format.js";
import { redraw } from "./live.js";

const TONES = { active: "good", running: "good", connected: "good", finished: "calm", failing: "bad", waiting: "bad" };

export const pill = (text, tone = TONES[text] ?? "plain") => h("span", { class: `pill ${tone}` }, text);

export const loadTone = (share) => (share >= 0.8 ? "bad" : share >= 0.6 ? "warn" : "good");

export const meter = (share, tone = loadTone(share)) =>
  h(
    "span",
    { class: "meter" },
    svg(
      "svg",
      { width: 48, height: 6, "aria-hidden": "true" },
      svg("rect", { class: tone, height: 6, width: share * 48 }),
    ),
    h("span", null, percent(share)),
  );

export const alarming = (value, text) => h("span", { class: value > 0 ? "alarm" : null }, text);

// Of a traceback it shows the first line and the last, where the error is, until it is opened.
export function folded(message) {
  const lines = message.trim().split("\n");
  if (lines.length <= 2) return h("pre", null, message);
  return h(
    "details",
    null,
    h("summary", null, h("code", null, `${lines[0]} … ${lines.at(-1)}`)),
    h("pre", null, message),
  );
}

export const empty = (text) => h("p", { class: "empty" }, text);

export const card = (title, tools, ...body) =>
  h(
    "section",
    { class: "card", "data-key": title, "aria-label": title },
    h("header", null, h("h2", null, title), h("div", { class: "tools" }, tools)),
    body,
  );

export const tiles = (figures) =>
  h(
    "dl",
    { class: "tiles" },
    figures.filter(Boolean).map(([name, value]) => h("div", null, h("dt", null, name), h("dd", null, value))),
  );

export const choice = (label, choices, chosen, choose) =>
  h(
    "label",
    { class: "choice" },
    label,
    h(
      "select",
      { onchange: (event) => choose(event.target.value) },
      choices.map(([value, text]) => h("option", { value, selected: `${value}` === `${chosen}` }, text)),
    ),
  );

// By the table's name: the title of a column, and 1 or -1.
const orders = new Map();

function heading(name, { title, hint, isText, by }) {
  const [sortedBy, direction] = orders.get(name) ?? [];
  const sort = () => {
    orders.set(name, [title, sortedBy === title ? -direction : isText ? 1 : -1]);
    redraw();
  };
  const order = sortedBy === title && (direction > 0 ? "ascending" : "descending");
  return h(
    "th",
    { scope: "col", class: isText ? null : "number", title: hint, "aria-sort": order },
    by ? h("button", { type: "button", onclick: sort }, title) : title,
  );
}

// A column has a `title` and `show`, and can be sorted if it has `by`.
export function table(name, allColumns, rows, key = () => null) {
  const columns = allColumns.filter(Boolean);
  const [sortedBy, direction] = orders.get(name) ?? [];
  const by = columns.find((column) => column.title === sortedBy)?.by;
  const sorted = by ? rows.toSorted((one, other) => direction * ((by(one) > by(other)) - (by(one) < by(other)))) : rows;
  const cell = (row, column) => h("td", { class: column.isText ? null : "number" }, column.show(row));
  return h(
    "div",
    { class: "scroller", "data-key": name },
    h(
      "table",
      { "aria-label": name },
      h(
        "thead",
        null,
        h(
          "tr",
          null,
          columns.map((column) => heading(name, column)),
        ),
      ),
      h(
        "tbody",
        null,
        sorted.map((row) =>
          h(
            "tr",
            { "data-key": key(row) },
            columns.map((column) => cell(row, column)),
          ),
        ),
      ),
    ),
  );
}

export const text = (title, show, by) => ({ title, show, by, isText: true });

export const figure = (title, value, format, hint) => ({
  title,
  hint,
  show: (row) => format(value(row)),
  by: (row) => value(row) ?? -1,
});
