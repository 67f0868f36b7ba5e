// The drawing of a graph, with its findings, its breakpoints and what is lit.

import { button, h, svg } from "./dom.js";
import { count } from "./format.js";
import { laidOut } from "./layout.js";
import { viewport } from "./viewport.js";

export function graphView(graph) {
  const plan = laidOut(graph);
  const breakpoints = new Set();
  const faulty = new Set(graph.findings.map(({ subgraph, node }) => [...subgraph, node].join(":")));

  function nodeView({ id, label, terminal, cluster, x, y, width, height }) {
    const [left, top] = [x - width / 2, y - height / 2];
    const view = svg(
      cluster ? "g.cluster" : terminal ? "g.node.terminal" : "g.node",
      { "data-node": id },
      svg("title", id),
      svg("rect", { x: left, y: top, width, height, rx: terminal ? height / 2 : 8 }),
      svg("text", cluster ? { x: left + 8, y: top + 10 } : { x, y }, label),
      faulty.has(id) && svg("circle.fault", { cx: left + width - 2, cy: top + 2, r: 5 }),
    );
    if (!terminal && !id.includes(":")) {
      view.append(svg("circle.breakpoint", { cx: left + 2, cy: top + 2, r: 5 }));
      asToggle(view, `Pause before ${id}`, (on) => breakpoints[on ? "add" : "delete"](id));
    }
    return view;
  }

  const outermostFirst = plan.nodes.toSorted((a, b) => a.id.length - b.id.length);
  const clusters = outermostFirst.filter((node) => node.cluster).map(nodeView);
  const nodes = plan.nodes.filter((node) => !node.cluster).map(nodeView);
  const edges = plan.edges.map(edgeView);
  const scene = svg("g", clusters, edges, nodes);
  const canvas = svg("svg.canvas", { "aria-label": "The graph" }, svg("defs", arrow("arrow"), arrow("arrow-lit")), scene);
  const { fit, follow } = viewport(canvas, scene, plan);
  const element = h("section.graph", canvas, findingsView(graph.findings), h(".corner", button("Fit", fit)));

  /** `states` maps node ids to how each is shown. The route `from` some nodes `to` others is lit. */
  function light(states, from = [], to = []) {
    for (const view of [...clusters, ...nodes]) view.dataset.state = states.get(view.dataset.node) ?? "";
    const latest = [...states.keys()].at(-1);
    follow(plan.nodes.find(({ id }) => id === latest) ?? plan.nodes[0]);
    const within = (id, names) => names.find((name) => id === name || id.startsWith(`${name}:`));
    plan.edges.forEach(({ source, target }, at) => {
      const [left, entered] = [within(source, from), within(target, to)];
      edges[at].classList.toggle("lit", Boolean(left && entered && (left !== entered || source === left)));
    });
  }

  return { element, breakpoints, light };
}

function edgeView({ path, conditional, label, x, y }) {
  return svg(conditional ? "g.edge.conditional" : "g.edge", svg("path", { d: path }), label && svg("text", { x, y }, label));
}

function arrow(id) {
  const box = { viewBox: "0 0 8 8", refX: 7, refY: 4, markerWidth: 7, markerHeight: 7 };
  return svg("marker", { id, ...box, markerUnits: "userSpaceOnUse", orient: "auto" }, svg("path", { d: "M0,0 8,4 0,8z" }));
}

function asToggle(view, label, changed) {
  Object.assign(view, { role: "button", tabIndex: 0, ariaLabel: label, ariaPressed: "false" });
  view.querySelector("title").textContent = label;
  const toggle = () => {
    view.ariaPressed = String(view.ariaPressed === "false");
    changed(view.ariaPressed === "true");
  };
  view.addEventListener("click", toggle);
  view.addEventListener("keydown", ({ key }) => ["Enter", " "].includes(key) && toggle());
}

function findingsView(findings) {
  if (!findings.length) return h(".findings", h("span.pill.good", "Checks pass"));
  const findingView = ({ rule, message, fix, file, line }) =>
    h("li", h("strong.mono", rule), h("p", message), h("p.faint", fix), h(".mono.faint", `${file}:${line}`));
  return h("details.findings", h("summary.pill.warning", count(findings.length, "finding")), h("ul", findings.map(findingView)));
}
