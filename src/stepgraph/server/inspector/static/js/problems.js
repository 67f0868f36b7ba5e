// Showing what went wrong, where it went wrong.

import { get } from "./api.js";
import { fill, h } from "./dom.js";

/** A message, and the traceback behind the error id in it. */
export function problemView(message) {
  const view = h(".problem", { role: "alert" }, message);
  const id = /Error id (\w+)/.exec(message)?.[1];
  const show = (found) => {
    if (!found) return;
    const details = h("details.fold", h("summary", "Traceback"), h("pre", found.traceback));
    view.append(h("strong.mono", found.summary), details);
  };
  if (id) get(`errors/${id}`).then(show, () => {});
  return view;
}

/** A form that calls `submit(value of the button)`, once at a time, and shows its failure. */
export function actionForm(tag, submit, ...content) {
  const problem = h("div");
  const onsubmit = async (event) => {
    event.preventDefault();
    if (form.ariaBusy) return;
    form.ariaBusy = "true";
    fill(problem);
    try {
      await submit(event.submitter?.value);
    } catch (error) {
      fill(problem, problemView(error.message));
    }
    form.ariaBusy = null;
  };
  const form = h(`form.${tag}`, { onsubmit }, content, problem);
  return form;
}

export const submitButton = (label, kind = "primary", value = null) =>
  h("button", { class: kind, value }, label);
