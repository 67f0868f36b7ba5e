// Fields made from a JSON Schema. Each is `{element, read, write}`; a blank one reads undefined.

import { h } from "./dom.js";
import { pretty, typed } from "./json.js";

const DEEPEST = 3;

export function fieldFor(schema, name, { root = schema, depth = 0, required = false, strict = true } = {}) {
  const shape = resolved(schema, root);
  const hint = shape.default === undefined ? null : pretty(shape.default);
  const attributes = { "aria-label": name, required, placeholder: hint };
  const choices = shape.enum ?? ("const" in shape ? [shape.const] : null);
  if (choices || shape.type === "boolean") return choice(choices ?? [true, false], attributes);
  if (shape.type === "string") return textField({ ...attributes, placeholder: shape.default || shape.format });
  if (shape.type === "integer" || shape.type === "number") return number(name, attributes);
  if (shape.properties && depth < DEEPEST) return group(shape, root, depth, strict && (required || !depth));
  return jsonField(name, { ...attributes, placeholder: hint ?? { array: "[ ]", object: "{ }" }[shape.type] });
}

/** Without the reference or the `| None` around it. */
export function resolved(schema, root = schema) {
  const { $ref, anyOf, ...own } = schema;
  if ($ref) return { ...root.$defs?.[$ref.split("/").at(-1)], ...own };
  const options = anyOf?.filter((option) => option.type !== "null");
  return options?.length === 1 ? { ...resolved(options[0], root), ...own } : own;
}

export const labelled = (name, field, note) =>
  h(".field", h(".label", name, note && h("span.note", note)), field.element);

export function textField(attributes) {
  const element = h("textarea", { rows: 1, onkeydown: submitOnEnter, ...attributes });
  return { element, read: () => element.value || undefined, write: (text) => (element.value = text ?? "") };
}

export function jsonField(name, attributes = {}) {
  const placeholder = attributes.placeholder ?? "JSON";
  const element = h("textarea.mono", { rows: 1, spellcheck: "false", "aria-label": name, ...attributes, placeholder });
  return {
    element,
    read: () => (element.value.trim() ? typed(element.value, name) : undefined),
    write: (value) => (element.value = pretty(value) ?? ""),
  };
}

function number(name, attributes) {
  const element = h("input", { inputmode: "decimal", placeholder: "number", ...attributes });
  const read = () => {
    const text = element.value.trim();
    if (text && !/^-?\d+(\.\d+)?(e[-+]?\d+)?$/i.test(text)) throw new Error(`'${name}' must be a number.`);
    return text ? typed(text, name) : undefined;
  };
  return { element, read, write: (value) => (element.value = pretty(value) ?? "") };
}

function choice(values, attributes) {
  const element = h("select", attributes, h("option", { value: "" }, attributes.placeholder && `default: ${attributes.placeholder}`), values.map((value) => h("option", String(value))));
  return {
    element,
    read: () => values[element.selectedIndex - 1],
    write: (value) => (element.selectedIndex = values.indexOf(value) + 1),
  };
}

function group(shape, root, depth, strict) {
  const fields = Object.entries(shape.properties).map(([name, schema]) => {
    const required = strict && Boolean(shape.required?.includes(name));
    return [name, fieldFor(schema, name, { root, depth: depth + 1, required }), schema.description];
  });
  return {
    element: h(".fields", fields.map((each) => labelled(...each))),
    read() {
      const given = fields.map(([name, field]) => [name, field.read()]).filter(([, v]) => v !== undefined);
      return given.length ? Object.fromEntries(given) : undefined;
    },
    write: (value) => fields.forEach(([name, field]) => field.write(value?.[name])),
  };
}

function submitOnEnter(event) {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  event.target.form?.requestSubmit();
}
