// Builds and updates elements. Strings only ever become text nodes and attribute values, never markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) element[name] = value;
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  element.append(...children.flat(Number.POSITIVE_INFINITY).filter((child) => child != null && child !== false));
  return element;
}

export const h = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const HANDLERS = ["onclick", "onchange", "onkeydown", "onpointermove", "onpointerleave"];

const keyOf = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;

function patch(old, fresh) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  if (old.open) fresh.open = true;
  for (const { name } of [...old.attributes]) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  for (const name of HANDLERS) old[name] = fresh[name];
  const chosen = fresh.value;
  update(old, [...fresh.childNodes]);
  if (old.nodeName === "SELECT" && old !== document.activeElement) old.value = chosen;
}

// Makes an element's children like the given ones. It keeps what it can, and so the focus, the scrolling and the
// selection. A `data-key` tells an element from its siblings of the same tag.
export function update(parent, children) {
  const spare = Map.groupBy(parent.childNodes, keyOf);
  const kept = children.map((fresh) => {
    const old = spare.get(keyOf(fresh))?.shift();
    if (old) patch(old, fresh);
    return old ?? fresh;
  });
  for (const unused of [...spare.values()].flat()) unused.remove();
  kept.forEach((child, at) => {
    if (parent.childNodes[at] !== child) parent.insertBefore(child, parent.childNodes[at] ?? null);
  });
}
