// What a run has streamed so far.

import { textOf } from "./messages.js";

const NOTES_KEPT = 50;

export class Live {
  /** By id: `{node, text}`. */
  messages = new Map();
  /** What nodes wrote to the `custom` stream. */
  notes = [];

  /** Whether the event was one to show. */
  take({ kind, data }) {
    if (kind === "custom") this.notes = [...this.notes.slice(1 - NOTES_KEPT), data];
    else if (kind === "messages") this.#add(...data);
    else if (kind === "messages/partial") this.messages.set(data[0].id, { text: textOf(data[0]) });
    else return false;
    return true;
  }

  #add(message, labels) {
    if (!message.type?.endsWith("Chunk")) return;
    const text = (this.messages.get(message.id)?.text ?? "") + textOf(message);
    this.messages.set(message.id, { node: labels.langgraph_node, text });
  }
}
