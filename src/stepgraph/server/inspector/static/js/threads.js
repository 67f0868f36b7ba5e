// The list of a graph's threads.

import { get, post } from "./api.js";
import { button, empty, fill, h, whenChanged } from "./dom.js";
import { age, STATUS } from "./format.js";

const PAGE = 50;
const MOST = 1000;

export function threadsView(graph, open) {
  const titles = new Map();
  const list = h(".scroller");
  const match = h("input", { type: "search", placeholder: "User or id", "aria-label": "User or id", oninput: refresh });
  const statuses = Object.entries(STATUS).map(([value, label]) => h("option", { value }, label));
  const status = h("select", { "aria-label": "Status", onchange: refresh }, h("option", { value: "" }, "All"), statuses);
  const header = h("header", h("h2", "Threads"), button("New", () => open(null)));
  const element = h("nav.threads", header, h(".filters", match, status), list);
  let [threads, current, limit, asked] = [[], null, PAGE, 0];

  async function refresh() {
    const turn = ++asked;
    const found = await get("recent", { graph: graph.name, status: status.value, match: match.value.trim(), limit });
    const thread_ids = found.map(({ id }) => id).filter((id) => !titles.has(id));
    const named = thread_ids.length ? await post("titles", { thread_ids }) : {};
    for (const id of thread_ids) titles.set(id, named[id]);
    if (turn !== asked) return;
    threads = found.map((thread) => ({ ...thread, updated_at: age(thread.updated_at) }));
    draw(threads, current);
  }

  const draw = whenChanged(() => {
    const more = threads.length === limit && limit < MOST && button("Show more", () => ((limit += PAGE), refresh()), "link");
    fill(list, threads.length ? threads.map(threadView) : empty("No threads"), more);
  });

  const threadView = ({ id, status, owner, updated_at }) =>
    h(
      "button.thread",
      { "aria-current": id === current && "true", onclick: () => open(id) },
      h("i.dot", { class: status, title: STATUS[status] }),
      h("span.clipped", titles.get(id) || id.slice(0, 8)),
      h("span.meta", h("span.clipped", owner ?? id.slice(0, 8)), status !== "idle" && h("span", { class: status }, STATUS[status]), h("time", updated_at)),
    );

  return { element, refresh, mark: (id) => draw(threads, (current = id)) };
}
