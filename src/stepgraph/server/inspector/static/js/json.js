// JSON that keeps long integers whole, so that editing a state cannot round an id.

const LONG = /^-?\d{16,}$/;

export function parse(text) {
  if (!/\d{16}/.test(text)) return JSON.parse(text);
  return JSON.parse(text, (_, value, { source }) => (LONG.test(source) ? JSON.rawJSON(source) : value));
}

export const pretty = (value) => JSON.stringify(value, null, 2);

export const isComposite = (value) =>
  typeof value === "object" && value !== null && !JSON.isRawJSON(value);

/** What a person typed into the field called `name`. */
export function typed(text, name) {
  try {
    return parse(text);
  } catch (error) {
    throw new Error(`'${name}' is not valid JSON: ${error.message}`);
  }
}
