// A value as a tree that is built only as far as it is opened.

import { button, fill, h } from "./dom.js";
import { count } from "./format.js";
import { isComposite } from "./json.js";

const PAGE = 50;
const LONG_TEXT = 600;
const FITS_A_LINE = 56;
const SMALL = 8;

export function valueView(value, depth = 1) {
  if (typeof value === "string") return textView(value, "string");
  if (!isComposite(value)) return h("span.scalar", JSON.stringify(value));
  const entries = Object.entries(value);
  if (!entries.length) return h("span.faint", Array.isArray(value) ? "[]" : "{}");
  const open = depth > 0 && entries.length <= SMALL;
  if (open && !Array.isArray(value)) return page(h(".entries"), entries, depth);
  const size = Array.isArray(value) ? count(entries.length, "item") : glance(entries);
  return folded(size, () => page(h(".entries"), entries, depth), open);
}

/** `content()` is called when it is first opened, and may be async. */
export function folded(summary, content, open = false) {
  const body = h("div");
  const load = async () => {
    if (body.hasChildNodes()) return;
    fill(body, h("span.faint", "…"));
    try {
      fill(body, await content());
    } catch (error) {
      fill(body, h(".problem", error.message));
    }
  };
  if (open) load();
  return h("details.fold", { open, ontoggle: load }, h("summary", summary), body);
}

/** A state key as the server sends it: with its value, or with its size if that is large. */
export function storedView(entry, fetchValue, depth) {
  if ("value" in entry) return valueView(entry.value, depth);
  const size = `${Math.round(entry.bytes / 1000).toLocaleString("en")} kB`;
  return folded(entry.length ? `${count(entry.length, "item")}, ${size}` : size, async () => {
    const value = await fetchValue();
    return isComposite(value) ? page(h(".entries"), Object.entries(value), 0) : valueView(value);
  });
}

export function textView(text, kind, limit = LONG_TEXT) {
  if (text.length <= limit) return h("span.text", { class: kind }, text || h("span.faint", '""'));
  const view = h("span.text", { class: kind });
  const rest = count(text.length - limit, "more character");
  const more = () => view.replaceWith(textView(text, kind, limit * 20));
  return fill(view, text.slice(0, limit), "… ", button(rest, more, "link"));
}

export const keyName = (key, publicKeys) => [
  h("span.key-name", key),
  publicKeys && !publicKeys.includes(key) && h("span.tag.private", { title: "Clients cannot read this key" }, "private"),
];

function page(into, entries, depth, start = 0) {
  for (const [key, value] of entries.slice(start, start + PAGE)) {
    into.append(h(".entry", h("span.name", key), valueView(value, depth - 1)));
  }
  if (entries.length > start + PAGE) {
    const more = ({ target }) => (target.remove(), page(into, entries, depth, start + PAGE));
    into.append(button(`${(entries.length - start - PAGE).toLocaleString("en")} more`, more, "link"));
  }
  return into;
}

/** The entries that say something. Most of a message's are blank. */
function glance(entries) {
  const brief = (value) => (isComposite(value) ? "…" : JSON.stringify(value).slice(0, FITS_A_LINE));
  const isBlank = (value) => value === null || value === "" || (isComposite(value) && !Object.keys(value).length);
  const telling = entries.slice(0, PAGE).filter(([, value]) => !isBlank(value)).slice(0, SMALL);
  return telling.map(([key, value]) => `${key}: ${brief(value)}`).join(", ") || count(entries.length, "key");
}
