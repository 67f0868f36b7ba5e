// The form that starts a run, and the settings that every run from this page is made with.

import { button, fill, h } from "./dom.js";
import { fieldFor, jsonField, labelled, textField } from "./form.js";
import { isComposite } from "./json.js";
import { actionForm, submitButton } from "./problems.js";

export function composer(server, graph, run) {
  const settings = runSettings(server, graph);
  const plain = graph.chat_key ? chatInput(graph) : schemaInput(graph);
  const raw = jsonField("input as JSON");
  const slot = h(".inputs", plain.element);
  let field = plain;

  function switchEditor({ target }) {
    const next = target.checked ? raw : plain;
    try {
      next.write(field.read());
    } catch {
      // What cannot be read stays in the editor that it was typed in.
    }
    fill(slot, (field = next).element);
  }

  async function send() {
    await run({ input: field.read() ?? {} });
    field.write(undefined);
  }

  const example = (input) => {
    const values = Object.values(input);
    const label = values.length === 1 && !isComposite(values[0]) ? String(values[0]) : JSON.stringify(input);
    return button(label, () => field.write(input), "chip");
  };
  const asJson = h("label.switch", h("input", { type: "checkbox", onchange: switchEditor }), "JSON");
  const element = actionForm(
    "composer",
    send,
    graph.examples.length > 0 && h(".chips", graph.examples.map(example)),
    slot,
    h(".actions", settings.user, asJson, submitButton("Run")),
    settings.element,
  );
  return { element, settings };
}

const schemaInput = (graph) => fieldFor(graph.input_schema, "input", { strict: graph.explicit_input });

function chatInput(graph) {
  const { [graph.chat_key]: _, ...properties } = graph.input_schema.properties ?? {};
  const others = fieldFor({ ...graph.input_schema, properties }, "input", { strict: false });
  const text = textField({ "aria-label": "message", placeholder: "Message", required: true });
  const more = Object.keys(properties).length > 0 && h("details.fold", h("summary", "Other inputs"), others.element);
  return {
    element: h(".fields", text.element, more),
    read: () => ({ ...others.read(), [graph.chat_key]: [{ role: "user", content: text.read() ?? "" }] }),
    write(input) {
      const last = [input?.[graph.chat_key] ?? []].flat().at(-1);
      text.write(last?.content ?? last);
      others.write(input);
    },
  };
}

function runSettings(server, graph) {
  const identity = h("input", { list: "users", "aria-label": "Run as", placeholder: "user", value: server.users[0] });
  const users = h("datalist", { id: "users" }, server.users.map((value) => h("option", { value })));
  const fields = jsonField("user's other fields", { placeholder: '{"permissions": []}' });
  const configurable = jsonField("configurable", { placeholder: "{ }" });
  const limit = fieldFor({ type: "integer" }, "recursion limit");
  const context = graph.context_schema
    ? fieldFor(graph.context_schema, "context", { strict: false })
    : server.takes_offer && jsonField("context");
  const element = h(
    "details.fold",
    { open: graph.context_schema?.required?.length > 0 },
    h("summary", "Settings"),
    h(
      ".fields.inputs",
      context && labelled("context", context),
      labelled("configurable", configurable),
      labelled("recursion limit", limit),
      server.sign_in && labelled("user's other fields", fields),
    ),
  );
  return {
    element,
    user: server.sign_in && h("label.run-as", "Run as", identity, users),
    /** A thread that has an owner is run as that owner. */
    setOwner(owner) {
      identity.disabled = Boolean(owner);
      if (owner) identity.value = owner;
    },
    read: () => ({
      user: server.sign_in && { ...fields.read(), identity: identity.value.trim() },
      context: context ? context.read() : undefined,
      config: { configurable: configurable.read(), recursion_limit: limit.read() },
    }),
  };
}
