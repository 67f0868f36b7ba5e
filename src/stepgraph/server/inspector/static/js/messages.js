// Chat messages.

import { h } from "./dom.js";
import { isComposite } from "./json.js";
import { folded, textView, valueView } from "./value.js";

const LONG_MESSAGE = 4000;
const ROLES = { human: "user", ai: "assistant" };

export function textOf({ content }) {
  if (!Array.isArray(content)) return String(content ?? "");
  return content.map((block) => (typeof block === "string" ? block : (block?.text ?? ""))).join("");
}

export const bubble = (role, label, ...content) =>
  h(".bubble", { "data-role": role }, label && h(".label", label), content);

export function messageView(message) {
  if (!isComposite(message) || !("content" in message)) return bubble("assistant", null, valueView(message));
  const role = message.role ?? ROLES[message.type] ?? message.type;
  const text = textOf(message);
  if (role === "tool") return bubble(role, message.name ?? role, textView(text, "mono"));
  const blocks = Array.isArray(message.content) ? message.content : [];
  return bubble(
    role,
    ["user", "assistant"].includes(role) ? message.name : role,
    text ? textView(text, "prose", LONG_MESSAGE) : null,
    blocks.filter((block) => block?.type && block.type !== "text").map(blockView),
    message.tool_calls?.map(callView),
  );
}

export const callView = (call) => h(".call", h("strong", String(call.name)), valueView(call.args));

const blockView = (block) => folded(String(block.type), () => valueView(block));
