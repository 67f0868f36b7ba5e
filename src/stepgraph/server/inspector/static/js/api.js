// Talking to the server.

import { parse } from "./json.js";

const ROOT = new URL("../", import.meta.url);

export class Refused extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

export const keepToken = (token) => sessionStorage.setItem("token", token);

export async function redeem(ticket) {
  const headers = { "X-Inspector-Token": encodeURIComponent(ticket) };
  const response = await fetch(new URL("ticket", ROOT), { method: "POST", headers });
  if (response.ok) keepToken(await response.json());
}

async function request(path, query, { headers, ...options }) {
  const url = new URL(`api/${path}`, ROOT);
  for (const [name, value] of Object.entries(query)) if (value) url.searchParams.set(name, value);
  const token = encodeURIComponent(sessionStorage.getItem("token") ?? "");
  const response = await fetch(url, { ...options, headers: { ...headers, "X-Inspector-Token": token } });
  if (response.ok) return response;
  if (response.status === 401) dispatchEvent(new Event("locked"));
  const { detail } = await response.json().catch(() => ({ detail: response.statusText }));
  throw new Refused(response.status, detail);
}

const read = async (response) => parse((await response.text()) || "null");

export const get = async (path, query = {}) => read(await request(path, query, {}));

export async function post(path, body, user) {
  const headers = { "Content-Type": "application/json" };
  if (user) headers["X-Inspector-User"] = encodeURIComponent(JSON.stringify(user));
  return read(await request(path, {}, { method: "POST", headers, body: JSON.stringify(body) }));
}

/** The server-sent events at `path`. `EventSource` could not send the token. */
export async function* events(path, query, signal) {
  const response = await request(path, query, { signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", chunk; !(chunk = await reader.read()).done; ) {
    const frames = (rest + chunk.value).split("\r\n\r\n");
    rest = frames.pop();
    for (const frame of frames) {
      const [name, data] = frame.split("\r\n").map((line) => line.slice(line.indexOf(": ") + 2));
      if (frame.startsWith("event: ")) yield { kind: name.split("|")[0], data: parse(data) };
    }
  }
}
