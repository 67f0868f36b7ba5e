// Answering an interrupt, in the plainest way that its schema allows.

import { h } from "./dom.js";
import { fieldFor, jsonField, resolved, textField } from "./form.js";
import { typed } from "./json.js";
import { callView } from "./messages.js";
import { actionForm, submitButton } from "./problems.js";
import { folded, textView, valueView } from "./value.js";

export const promptView = (value) => (typeof value === "string" ? textView(value, "prose") : valueView(value, 2));

export function questionView({ value, schema }, answer) {
  const calls = value?.type === "tool_approval" ? [value] : value?.action_requests;
  const { prompt = promptView(value), controls, read } = Array.isArray(calls)
    ? review(value, calls)
    : schema && resolved(schema).type === "boolean"
      ? yesOrNo()
      : schema
        ? bySchema(schema)
        : free();
  const title = h(".label", "Waiting for an answer");
  return actionForm("question", (pressed) => answer(read(pressed)), title, prompt, controls);
}

const verdicts = (no) => h(".actions", submitButton("Approve", "primary", "yes"), submitButton(no, "plain", "no"));

const yesOrNo = () => ({ controls: verdicts("Decline"), read: (pressed) => pressed === "yes" });

function bySchema(schema) {
  const field = fieldFor(schema, "answer", { required: true });
  return { controls: [field.element, h(".actions", submitButton("Answer"))], read: () => field.read() ?? {} };
}

function free() {
  const field = textField({ "aria-label": "answer", required: true, placeholder: "Your answer" });
  const buttons = h(".actions", submitButton("Answer"), submitButton("Answer as JSON", "plain", "json"));
  const read = (pressed) => (pressed === "json" ? typed(field.read(), "answer") : field.read());
  return { controls: [field.element, buttons], read };
}

/** The tool calls that `HumanInTheLoopMiddleware` holds back. */
function review(value, calls) {
  const own = jsonField("answer", { placeholder: 'JSON, such as {"type": "edit", …}' });
  const whole = (decisions) => (value.action_requests ? { decisions } : decisions[0]);
  const decided = (type) => whole(calls.map(() => ({ type })));
  own.write(whole(calls.map(({ name, args }) => ({ type: "edit", edited_action: { name, args } }))));
  const other = () => [own.element, h(".actions", submitButton("Send this answer", "plain", "own"))];
  return {
    prompt: calls.map(callView),
    controls: [verdicts("Reject"), folded("Edit, or decide call by call", other)],
    read: (pressed) => (pressed === "own" ? own.read() : decided(pressed === "yes" ? "approve" : "reject")),
  };
}
