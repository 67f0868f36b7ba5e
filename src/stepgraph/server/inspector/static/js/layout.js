// Where a graph's nodes, edges and subgraphs go.

import { Graph, layout } from "../vendor/dagre.esm.js";

const FONT = "500 13px";
const PAST_A_BOX = 14;
const LONGEST_LABEL = 36;
const TERMINALS = { __start__: "start", __end__: "end", __unknown__: "?" };

export function laidOut({ nodes, edges }) {
  const pen = new OffscreenCanvas(1, 1).getContext("2d");
  pen.font = `${FONT} ${getComputedStyle(document.body).fontFamily}`;
  const cut = (text) => (text.length > LONGEST_LABEL ? `${text.slice(0, LONGEST_LABEL - 1)}…` : text);
  const graph = new Graph({ compound: true }).setGraph({ nodesep: 16, edgesep: 10, ranksep: 44 });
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
    const laid = graph.edge(edge);
    return { ...laid, path: pathOf(graph.node(edge.v), graph.node(edge.w), laid) };
  });
  const { width, height } = graph.graph();
  return { width, height, nodes: graph.nodes().map((id) => graph.node(id)), edges: placed };
}

/** Leaves and enters boxes upright. An edge that goes back up keeps off their middles. */
function pathOf(from, to, { points, label, x: labelX, y: labelY }) {
  if (from === to) {
    const [x, y] = [from.x + from.width / 2, from.y];
    const reach = label ? ((labelX - x) * 4) / 3 : 30;
    return `M${x},${y - 8} C${x + reach},${y - 20} ${x + reach},${y + 20} ${x + 2},${y + 8}`;
  }
  const way = Math.sign(to.y - from.y);
  const door = (box, toward, side) => {
    const aside = way < 0 ? (Math.sign(toward.x - box.x) || 1) * (box.width / 2 - 14) : 0;
    return { x: box.x + aside, y: box.y + side * (box.height / 2 + 1) };
  };
  // dagre's points alternate between the gaps, which hold only labels, and the rows of boxes.
  const via = points.slice(1, -1).flatMap(({ x, y }, at) => {
    if (at % 2) return [-way, way].map((side) => ({ x, y: y + side * PAST_A_BOX }));
    return label && y === labelY ? [{ x, y }] : [];
  });
  const stops = [door(from, points[1], way), ...via, door(to, points.at(-2), -way)];
  const curves = stops.slice(1).map(({ x, y }, at) => {
    const middle = (stops[at].y + y) / 2;
    return `C${stops[at].x},${middle} ${x},${middle} ${x},${y}`;
  });
  return `M${stops[0].x},${stops[0].y} ${curves.join(" ")}`;
}
