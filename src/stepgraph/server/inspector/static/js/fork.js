// Editing the state at a step, and going on from there.

import { post } from "./api.js";
import { button, fill, h } from "./dom.js";
import { jsonField } from "./form.js";
import { route } from "./format.js";
import { pretty } from "./json.js";
import { actionForm, submitButton } from "./problems.js";
import { keyName } from "./value.js";

export function forkDialog(step, detail, { run, edited }) {
  const editors = detail.editable.map((key) => editor(key, detail));

  async function fork(pressed) {
    const changed = editors.map((each) => each.read()).filter(Boolean);
    let from = step;
    if (changed.length || pressed !== "run") {
      from = await post(`${detail.path}/edit`, { ns: detail.ns, values: Object.fromEntries(changed) });
      edited();
    }
    if (pressed === "run") await run({ checkpoint: { checkpoint_id: from.id, checkpoint_ns: detail.ns } });
    dialog.close();
  }

  // Only a run takes the graphs around a subgraph back to where they were.
  const forkOnly = !detail.ns && submitButton("Fork only", "plain");
  const form = actionForm(
    "fork",
    fork,
    h("h2", `Fork from step ${step.number}`),
    h("p.faint", `An edited value replaces the old one. Next: ${route(step)}. Later steps stay in the timeline.`),
    h(".scroller.fields", editors.map((each) => each.element)),
    h(".actions", submitButton("Fork and run", "primary", "run"), forkOnly, button("Cancel", () => dialog.close())),
  );
  const dialog = h("dialog", { onclose: () => dialog.remove() }, form);
  document.body.append(dialog);
  dialog.showModal();
}

/** `read()` gives `[key, value]` only if it was edited: JSON cannot carry every value whole. */
function editor(key, detail) {
  const entry = detail.state.find((each) => each.key === key) ?? { value: undefined };
  const field = jsonField(key, { placeholder: "not set" });
  const slot = h("div");
  let original;
  const open = (value) => {
    original = pretty(value);
    field.write(value);
    fill(slot, field.element);
  };
  if ("value" in entry) open(entry.value);
  else fill(slot, button("Load this large value", async () => open(await detail.valueOf(key))));
  return {
    element: h(".field", h(".label", keyName(key, detail.public_keys)), slot),
    read() {
      const value = field.read();
      return value !== undefined && pretty(value) !== original && [key, value];
    },
  };
}
