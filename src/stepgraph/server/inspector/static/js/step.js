// One step: what it changed, the state that it left, and the way to fork from it.

import { get } from "./api.js";
import { button, empty, fill, h } from "./dom.js";
import { forkDialog } from "./fork.js";
import { count, duration, route, stepName } from "./format.js";
import { latestOnly } from "./pace.js";
import { problemView } from "./problems.js";
import { promptView } from "./questions.js";
import { keyName, storedView, valueView } from "./value.js";

export function stepView(thread, actions) {
  const element = h("section.step", h("header", h("h2", "State")), empty("Each step's changes appear here"));
  let tab = "Changes";

  async function load(step) {
    if (!step) return;
    const [path, ns] = [`${thread.path}/steps/${step.id}`, thread.timeline.ns];
    const valueOf = async (key) => (await get(`${path}/value`, { ns, key })).value;
    try {
      draw(step, { ...(await get(path, { ns })), ns, path, valueOf });
    } catch (error) {
      fill(element, problemView(error.message));
    }
  }

  function draw(step, detail) {
    const tabButton = (name) => {
      const onclick = () => ((tab = name), draw(step, detail));
      return h("button", { role: "tab", "aria-selected": String(tab === name), onclick }, name);
    };
    const fork = () => forkDialog(step, detail, actions);
    const enter = ({ node, ns }) => button(`Open ${node} ›`, () => thread.enter(ns), "chip");
    const inside = [...detail.subgraphs, ...detail.tasks.filter((task) => task.ns && task.status !== "done")];
    const facts = [
      h("span", "Next ", h("strong", route(step))),
      step.seconds !== null && h("span", "Took ", h("strong", duration(step.seconds))),
      h("span", new Date(detail.created_at).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" })),
    ];
    fill(
      element,
      h(
        "header",
        h("h2", h("span.faint", step.number), h("span.clipped", { title: stepName(step) }, stepName(step))),
        h(".tabs", { role: "tablist" }, ["Changes", "State"].map(tabButton)),
        button("Fork…", fork),
      ),
      h(
        ".scroller",
        h(".facts", facts),
        inside.length > 0 && h(".chips", inside.map(enter)),
        detail.tasks.filter((task) => task.error).map(({ node, error }) => problemView(`${node} failed. ${error}`)),
        detail.questions.map(({ value }) => h(".asked", h(".label", "Then asked"), promptView(value))),
        tab === "Changes" ? changesView(detail) : stateView(detail),
      ),
    );
  }

  return { element, show: latestOnly(thread, load) };
}

const keyView = (key, detail, ...content) =>
  h(".key", { "data-key": key }, h("h3", keyName(key, detail.public_keys)), content);

const stateView = (detail) =>
  detail.state.map((entry) => keyView(entry.key, detail, storedView(entry, () => detail.valueOf(entry.key), 2)));

function changesView(detail) {
  if (!detail.diff.length) return empty("No key changed");
  return detail.diff.map(({ key, changes, more }) =>
    keyView(key, detail, h(".diff", changes.map(changeView)), more > 0 && h(".faint", `and ${count(more, "more change")}`)),
  );
}

function changeView(change) {
  const place = change.path.map((part) => (typeof part === "number" ? `[${part}]` : `.${part}`)).join("");
  const line = (side, sign) =>
    side in change && h(`.line.${side}`, h("span.sign", sign), place ? h("span.name", place) : null, valueView(change[side]));
  return [line("before", "−"), line("after", "+")];
}
