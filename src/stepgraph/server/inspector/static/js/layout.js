// Where a graph's nodes, edges and subgraphs go.

import { Graph, layout } from "../vendor/dagre.esm.js";

const FONT = "500 13px";
const LONGEST_LABEL = 36;
const TERMINALS = { __start__: "start", __end__: "end", __unknown__: "?" };

export function laidOut({ nodes, edges }) {
  const pen = new OffscreenCanvas(1, 1).getContext("2d");
  pen.font = `${FONT} ${getComputedStyle(document.body).fontFamily}`;
  const cut = (text) => (text.length > LONGEST_LABEL ? `${text.slice(0, LONGEST_LABEL - 1)}…` : text);
  const graph = new Graph({ compound: true }).setGraph({ nodesep: 16, edgesep: 10, ranksep: 36 });
  // dagre keeps nodes in plain objects, where a name such as "constructor" is taken.
  const key = (id) => `node ${id}`;

  for (const { id, name } of nodes) {
    const terminal = Object.hasOwn(TERMINALS, name);
    const label = terminal ? TERMINALS[name] : cut(name);
    const width = pen.measureText(label).width + 28;
    graph.setNode(key(id), { id, label, terminal, width, height: terminal ? 24 : 32 });
    for (let inner = id, outer; (outer = inner.replace(/:[^:]*$/, "")) !== inner; inner = outer) {
      graph.setNode(key(outer), { id: outer, label: cut(outer.split(":").at(-1)), cluster: true });
      graph.setParent(key(inner), key(outer));
    }
  }
  for (const edge of edges) {
    const label = edge.data === null ? null : cut(String(edge.data));
    const room = label && { width: pen.measureText(label).width, height: 14, labelpos: "c" };
    graph.setEdge(key(edge.source), key(edge.target), { ...edge, label, ...room });
  }
  layout(graph);

  const placed = graph.edges().map((edge) => {
    const { points, ...rest } = graph.edge(edge);
    return { ...rest, path: pathOf(graph.node(edge.v), graph.node(edge.w), points) };
  });
  const { width, height } = graph.graph();
  return { width, height, nodes: graph.nodes().map((id) => graph.node(id)), edges: placed };
}

/** Leaves and enters boxes upright. An edge that goes back up keeps to one side of the middle. */
function pathOf(from, to, points) {
  if (from === to) {
    const [x, y] = [from.x + from.width / 2, from.y];
    return `M${x},${y - 8} C${x + 30},${y - 20} ${x + 30},${y + 20} ${x + 2},${y + 8}`;
  }
  const way = Math.sign(to.y - from.y);
  const between = points.slice(1, -1);
  const door = (box, toward, side) => {
    const reach = box.width / 2 - 12;
    const x = box.x + Math.max(-reach, Math.min(reach, (toward.x - box.x) / (way > 0 ? 12 : 1)));
    return { x, y: box.y + side * (box.height / 2 + 1) };
  };
  // Between neighbouring ranks there is nothing to go round.
  const via = between.length > 1 || way < 0 ? between : [];
  const stops = [door(from, between[0] ?? to, way), ...via, door(to, between.at(-1) ?? from, -way)];
  const curves = stops.slice(1).map(({ x, y }, at) => {
    const middle = (stops[at].y + y) / 2;
    return `C${stops[at].x},${middle} ${x},${middle} ${x},${y}`;
  });
  return `M${stops[0].x},${stops[0].y} ${curves.join(" ")}`;
}
