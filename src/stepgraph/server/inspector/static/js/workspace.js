// One graph's panels, and how they act on one another.

import { composer } from "./composer.js";
import { conversationView } from "./conversation.js";
import { fill, h, whenChanged } from "./dom.js";
import { STATUS } from "./format.js";
import { graphView } from "./graph.js";
import { stepView } from "./step.js";
import { Thread } from "./thread.js";
import { threadsView } from "./threads.js";
import { timelineView } from "./timeline.js";

/** `go(graph, threadId)` changes the page's address, which then calls `open`. */
export function workspace(server, graph, go, report) {
  const drawing = graphView(graph);
  const threads = threadsView(graph, (id) => go(graph.name, id));
  const input = composer(server, graph, run);
  const [steps, heading, talk] = [h(".steps"), h("header"), h(".talk")];
  const element = h("main", threads.element, drawing.element, steps, h("section.run", heading, talk, input.element));
  let [thread, timeline, chosen] = [];

  async function run(body) {
    const { user, ...settings } = input.settings.read();
    const request = { ...body, ...settings, assistant_id: graph.name, interrupt_before: [...drawing.breakpoints] };
    if (thread) {
      await thread.start(request, user);
      return timeline.followHead();
    }
    const unborn = new Thread(Thread.freshId());
    unborn.close();
    go(graph.name, (await unborn.start({ ...request, if_not_exists: "create" }, user)).thread_id);
  }

  function open(id) {
    thread?.close();
    [thread, chosen] = [id && new Thread(id), null];
    const edited = () => (timeline.followHead(), thread.refresh());
    const detail = stepView(thread, { run, edited });
    timeline = timelineView(thread, (step) => (detail.show((chosen = step)), light()));
    fill(steps, timeline.element, detail.element);
    fill(talk, conversationView(graph, thread, run));
    threads.mark(id);
    update();
    thread?.addEventListener("change", () => (report(null), update()));
    thread?.addEventListener("lost", ({ detail }) => report(detail));
    thread?.follow();
  }

  const showStatus = whenChanged((id, status, owner) => {
    const title = id ? ["Thread", h("span.mono.faint", { title: id }, id.slice(0, 8))] : "New thread";
    fill(heading, h("h2", title), status && h("span.pill", { class: status }, STATUS[status]));
    input.settings.setOwner(owner);
    threads.refresh().catch(report);
  });

  function update() {
    if (thread?.graph && thread.graph !== graph.name) return go(thread.graph, thread.id);
    showStatus(thread?.id, thread?.status, thread?.owner);
    light();
  }

  function light() {
    if (!chosen) return drawing.light(new Map());
    const { ns } = thread.timeline;
    const around = ns ? ns.split("|").map((part) => part.split(":")[0]) : [];
    const drawn = (name) => [...around, name].join(":");
    const ran = chosen.source === "input" ? [] : chosen.by.map(drawn);
    const next = (chosen.next.length ? chosen.next : ["__end__"]).map(drawn);
    const states = new Map([...next.map((id) => [id, "next"]), ...ran.map((id) => [id, "ran"])]);
    if (thread.running || chosen.id === thread.outline.head?.id) {
      for (const { node, status } of thread.tasks) states.set(node, thread.running ? "running" : status);
    }
    drawing.light(states, ran, next);
  }

  return { element, name: graph.name, open, refresh: threads.refresh, close: () => thread?.close() };
}
