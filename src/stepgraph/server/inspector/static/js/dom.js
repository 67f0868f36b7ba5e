// Building elements. A string is always text here, never markup.

const SVG = "http://www.w3.org/2000/svg";

/** `h("a.big.red", {href, onclick}, ...children)`. Attributes may be left out. */
export const h = (tag, ...rest) => build((name) => document.createElement(name), tag, rest);
export const svg = (tag, ...rest) => build((name) => document.createElementNS(SVG, name), tag, rest);

function build(create, tag, rest) {
  const [name, ...classes] = tag.split(".");
  const element = create(name || "div");
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (present(value)) element.setAttribute(key, value === true ? "" : value);
  }
  if (classes.length) element.classList.add(...classes);
  return fill(element, rest);
}

const present = (value) => value !== null && value !== undefined && value !== false;

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(present));
  return element;
}

export const button = (label, onclick, kind = "plain") =>
  h("button", { type: "button", class: kind, onclick }, label);

export const empty = (title, advice) => h(".empty", h("strong", title), advice && h("span", advice));

/** Calls `render` only when `inputs` differ from the last, so that focus and typing are kept. */
export function whenChanged(render) {
  let last;
  return (...inputs) => {
    const now = JSON.stringify(inputs);
    if (now === last) return;
    last = now;
    render(...inputs);
  };
}
