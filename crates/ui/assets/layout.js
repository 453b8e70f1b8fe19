// Lays a graph out from left to right, by Sugiyama's method: layers, then an order in each that spares crossings,
// then heights that keep edges straight.

const SWEEPS = 8;
const LANE = 12;

const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;

function assignLayers(nodes) {
  const depth = (node) => {
    node.layer ??= Math.max(-1, ...node.before.map(depth)) + 1;
    return node.layer;
  };
  nodes.forEach(depth);
  // A spout that joins late is drawn beside its first reader.
  for (const node of nodes.filter((it) => it.before.length === 0 && it.after.length > 0)) {
    node.layer = Math.min(...node.after.map((it) => it.layer)) - 1;
  }
}

function link(from, to) {
  from.after.push(to);
  to.before.push(from);
}

// An edge that skips layers gets a lane in each, so that it passes between their nodes.
function route(from, to, all) {
  const path = [from];
  for (let layer = from.layer + 1; layer < to.layer; layer++) path.push({ layer, height: LANE, before: [], after: [] });
  all.push(...path.slice(1));
  path.push(to);
  for (let at = 1; at < path.length; at++) link(path[at - 1], path[at]);
  return path;
}

// Puts each as near to the height that it wants as its neighbours allow, by pooling those that would overlap.
function settle(layer, gap) {
  const pools = [];
  let top = 0;
  for (const node of layer) {
    node.offset = top + node.height / 2;
    top += node.height + gap;
    let pool = [node];
    const shift = (nodes) => mean(nodes.map((it) => it.wanted - it.offset));
    while (pools.length > 0 && pools.at(-1).shift > shift(pool)) pool = [...pools.pop().nodes, ...pool];
    pools.push({ nodes: pool, shift: shift(pool) });
  }
  for (const { nodes, shift } of pools) for (const node of nodes) node.y = node.offset + shift;
}

function sweep(layers, neighbours, gap) {
  for (const layer of layers) {
    for (const node of layer)
      node.wanted = neighbours(node).length > 0 ? mean(neighbours(node).map((it) => it.y)) : node.y;
    layer.sort((one, other) => one.wanted - other.wanted);
    settle(layer, gap);
  }
}

// Edges are pairs of names. A node's `x` is its left side, and `y` its middle.
export function layout(names, edges, { width, height, across, gap, margin }) {
  const nodes = new Map(names.map((name) => [name, { name, height, before: [], after: [] }]));
  const all = [...nodes.values()];
  for (const [from, to] of edges) link(nodes.get(from), nodes.get(to));
  assignLayers(all);
  for (const node of all) Object.assign(node, { before: [], after: [] });
  const paths = edges.map(([from, to]) => route(nodes.get(from), nodes.get(to), all));

  const layers = Object.values(Object.groupBy(all, (node) => node.layer));
  for (const node of all) node.y = 0;
  sweep(layers, () => [], gap);
  for (let round = 0; round < SWEEPS; round++) {
    sweep(layers, (node) => node.before, gap);
    sweep(layers.toReversed(), (node) => node.after, gap);
  }
  sweep(layers, (node) => [...node.before, ...node.after], gap);

  const extreme = (pick, value) => all.map(value).reduce((one, other) => pick(one, other));
  const top = extreme(Math.min, (node) => node.y - node.height / 2) - margin;
  for (const node of all) Object.assign(node, { x: margin + node.layer * (width + across), y: node.y - top });
  return {
    nodes,
    paths,
    width: extreme(Math.max, (node) => node.x) + width + margin,
    height: extreme(Math.max, (node) => node.y + node.height / 2) + margin,
  };
}
