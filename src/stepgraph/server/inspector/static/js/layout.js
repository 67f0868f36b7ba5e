// Where a graph's nodes, edges and subgraphs go.

import { Graph, layout } from "../vendor/dagre.esm.js";

const FONT = "500 13px";
const LONGEST_LABEL = 42;
const TERMINALS = { __start__: "start", __end__: "end", __unknown__: "?" };
const USUAL_FRAME = { width: 700, height: 290 };

/** From top to bottom, unless it would be drawn much larger from left to right. */
export function laidOut(graph) {
  const scale = ({ width, height }) => Math.min(1, USUAL_FRAME.width / width, USUAL_FRAME.height / height);
  const upright = arranged(graph, (box) => box);
  if (scale(upright) > 0.8) return upright;
  const sideways = arranged(graph, transposed);
  return scale(sideways) > 1.1 * scale(upright) ? sideways : upright;
}

const transposed = ({ x, y, width, height, ...rest }) => ({ ...rest, x: y, y: x, width: height, height: width });

/** The work is always done downward. `turn` takes a box or a point there, and back. */
function arranged({ nodes, edges }, turn) {
  const pen = new OffscreenCanvas(1, 1).getContext("2d");
  pen.font = `${FONT} ${getComputedStyle(document.body).fontFamily}`;
  const cut = (text) => (text.length > LONGEST_LABEL ? `${text.slice(0, LONGEST_LABEL - 1)}…` : text);
  const graph = new Graph({ compound: true }).setGraph({ nodesep: 16, edgesep: turn === transposed ? 28 : 10, ranksep: 44 });
  // dagre keeps nodes in plain objects, where a name such as "constructor" is taken.
  const key = (id) => `node ${id}`;

  for (const { id, name } of nodes) {
    const terminal = Object.hasOwn(TERMINALS, name);
    const label = terminal ? TERMINALS[name] : cut(name);
    const width = pen.measureText(label).width + 28;
    graph.setNode(key(id), turn({ id, label, terminal, width, height: terminal ? 24 : 32 }));
    for (let inner = id, outer; (outer = inner.replace(/:[^:]*$/, "")) !== inner; inner = outer) {
      graph.setNode(key(outer), { id: outer, label: cut(outer.split(":").at(-1)), cluster: true });
      graph.setParent(key(inner), key(outer));
    }
  }
  for (const edge of edges) {
    const label = edge.data === null ? null : cut(String(edge.data));
    const { width, height } = turn({ width: pen.measureText(label).width, height: 14 });
    graph.setEdge(key(edge.source), key(edge.target), { ...edge, label, ...(label && { width, height, labelpos: "c" }) });
  }
  layout(graph);

  const boxes = graph.nodes().map((id) => graph.node(id));
  const rows = new Map();
  for (const { y, height, cluster } of boxes) if (!cluster) rows.set(y, Math.max(height, rows.get(y) ?? 0));
  const placed = graph.edges().map((edge) => {
    const [from, to, laid] = [graph.node(edge.v), graph.node(edge.w), graph.edge(edge)];
    const points = (from === to ? loopOn(from, laid) : curveBetween(from, to, laid, rows)).map(turn);
    const [start, ...rest] = points.map(({ x, y }) => `${x},${y}`);
    return { ...turn(laid), path: `M${start} C${rest.join(" ")}` };
  });
  const { width, height } = turn(graph.graph());
  return { width, height, nodes: boxes.map(turn), edges: placed };
}

function loopOn(box, { label, x: labelX }) {
  const [x, y] = [box.x + box.width / 2, box.y];
  const far = x + (label ? ((labelX - x) * 4) / 3 : 30);
  return [{ x, y: y - 8 }, { x: far, y: y - 20 }, { x: far, y: y + 20 }, { x: x + 2, y: y + 8 }];
}

/** Leaves and enters boxes upright. An edge that goes back up keeps off their middles. */
function curveBetween(from, to, { points, label, y: labelY }, rows) {
  const way = Math.sign(to.y - from.y);
  const door = (box, toward, side) => {
    const aside = way < 0 ? (Math.sign(toward.x - box.x) || 1) * Math.max(8, box.width / 2 - 14) : 0;
    return { x: box.x + aside, y: box.y + side * (box.height / 2 + 1) };
  };
  // dagre's points alternate between the gaps, which hold only labels, and the rows of boxes.
  const via = points.slice(1, -1).flatMap(({ x, y }, at) => {
    if (at % 2) return [-way, way].map((side) => ({ x, y: y + (side * (rows.get(y) ?? 0)) / 2 }));
    return label && y === labelY ? [{ x, y }] : [];
  });
  const stops = [door(from, points[1], way), ...via, door(to, points.at(-2), -way)];
  const curves = stops.slice(1).flatMap((stop, at) => {
    const y = (stops[at].y + stop.y) / 2;
    return [{ x: stops[at].x, y }, { x: stop.x, y }, stop];
  });
  return [stops[0], ...curves];
}
