// A thread's steps. Only the rows in view exist, so a long thread scrolls like a short one.

import { button, empty, fill, h, whenChanged } from "./dom.js";
import { count, duration, route, stepName } from "./format.js";

const ROW = 34; // as in steps.css
const SPARE_ROWS = 8;

/** `onselect(step)` is called when the chosen step changes. Until one is picked, it is the last. */
export function timelineView(thread, onselect) {
  const [title, rows] = [h("h2", "Steps"), h(".rows")];
  const element = h("section.timeline", h("header", title));
  if (!thread) return element.append(empty("No steps yet")), { element };

  const spacer = h("div", rows);
  const scroller = h(".scroller", { tabindex: 0, role: "listbox", "aria-label": "Steps", onkeydown }, spacer);
  const jump = h("input", { placeholder: "Go to step", "aria-label": "Go to step", onchange: goTo });
  element.firstChild.append(jump);
  element.append(scroller);

  let outline = thread.timeline;
  let picked = null;
  const chosen = () => outline.find(picked) ?? outline.head;

  function select(step) {
    picked = step === outline.head ? null : step.id;
    reveal(outline.steps.indexOf(step));
    update();
  }

  function reveal(index) {
    const [top, bottom] = [index * ROW, (index + 1) * ROW - scroller.clientHeight];
    scroller.scrollTop = Math.min(top, Math.max(scroller.scrollTop, bottom));
  }

  function onkeydown(event) {
    const by = { ArrowUp: -1, ArrowDown: 1, PageUp: -10, PageDown: 10, Home: -Infinity, End: Infinity }[event.key];
    if (!by || !outline.head) return;
    event.preventDefault();
    const { steps } = outline;
    select(steps[Math.max(0, Math.min(steps.length - 1, steps.indexOf(chosen()) + by))]);
  }

  function goTo() {
    const { steps, branch } = outline;
    const step = steps.find(({ id, number }) => branch.has(id) && number >= parseInt(jump.value));
    if (step) select(step);
    jump.value = "";
  }

  function rowView(step, index) {
    const parent = outline.parentOf(step);
    const bar = h("i");
    bar.style.width = `${5 * Math.round((20 * step.seconds) / (outline.longest || 1))}%`;
    const kind = step.failed ? "error" : step.asked ? "interrupted" : step.source;
    const attributes = { role: "option", "aria-selected": String(step === chosen()), onclick: () => select(step) };
    return h(
      outline.branch.has(step.id) ? ".row" : ".row.left-behind",
      attributes,
      h("span.number", step.number),
      h("i.dot", { class: kind }),
      h(
        "span.what",
        { title: `${stepName(step)} → ${route(step)}` },
        h("strong", stepName(step)),
        parent && parent !== outline.steps[index - 1] && h("span.tag", `from ${parent.number}`),
        h("span.faint", `→ ${route(step)}`),
      ),
      h("span.time", duration(step.seconds), step.seconds !== null && bar),
    );
  }

  const drawRows = whenChanged((first, last) => {
    rows.style.translate = `0 ${first * ROW}px`;
    fill(rows, outline.steps.slice(first, last).map((step, at) => rowView(step, first + at)));
  });

  function draw() {
    const first = Math.max(0, Math.floor(scroller.scrollTop / ROW) - SPARE_ROWS);
    const last = first + Math.ceil(scroller.clientHeight / ROW) + 2 * SPARE_ROWS;
    drawRows(first, last, outline.head, outline.steps.length, picked);
  }

  const drawTitle = whenChanged((ns, length) => {
    const parts = ns ? ns.split("|") : [];
    const up = () => thread.enter(parts.slice(0, -1).join("|"));
    const where = ns ? [button("‹ Back", up, "link"), parts.map((part) => part.split(":")[0]).join(" › ")] : "Steps";
    fill(title, where, h("span.faint", ns ? count(length, "step") : length.toLocaleString("en")));
  });

  const announce = whenChanged((step) => onselect(step));

  function update() {
    const entered = outline !== thread.timeline;
    if (entered) [outline, picked] = [thread.timeline, null];
    const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < ROW;
    spacer.style.height = `${outline.steps.length * ROW}px`;
    if (entered || (atEnd && !picked)) scroller.scrollTop = scroller.scrollHeight;
    drawTitle(outline.ns, outline.steps.length);
    draw();
    announce(chosen());
  }

  scroller.addEventListener("scroll", draw);
  new ResizeObserver(draw).observe(scroller);
  thread.addEventListener("change", update);
  return { element, followHead: () => outline.head && select(outline.head) };
}
