// The page: its token, its address and its theme.

import { get, keepToken, redeem, Refused } from "./api.js";
import { button, fill, h } from "./dom.js";
import { actionForm, submitButton } from "./problems.js";
import { workspace } from "./workspace.js";

const LIST_EVERY_MS = 3000;
const ICON = new URL("../icon.svg", import.meta.url);

const notice = h("span.notice", { role: "status" });
const picker = h("select", { "aria-label": "Graph", onchange: () => go(picker.value) });
const brand = () => h(".brand", h("img", { src: ICON, alt: "" }), "stepgraph", h("span.faint", "inspector"));
const bar = h("header.bar", brand(), picker, notice, button("Theme", switchTheme));
let [server, current] = [];

function go(graph, thread) {
  location.hash = new URLSearchParams(thread ? { graph, thread } : { graph });
}

function report(error) {
  const unreachable = error instanceof TypeError && /fetch|network|load/i.test(error.message);
  notice.textContent = unreachable ? "The server is not answering." : (error?.message ?? "");
}

async function show() {
  const asked = location.hash;
  const address = new URLSearchParams(asked.slice(1));
  if (address.has("token") || address.has("ticket")) return unlock(address);
  server ??= await get("server");
  const name = server.graphs.find((each) => each === address.get("graph")) ?? server.graphs[0];
  if (current?.name !== name) {
    const graph = await get(`graphs/${encodeURIComponent(name)}`);
    if (location.hash !== asked) return;
    current?.close();
    current = workspace(server, graph, go, report);
    fill(picker, server.graphs.map((value) => h("option", { value, selected: value === name }, value)));
    fill(document.body, bar, current.element);
    document.title = `${name} · stepgraph inspector`;
  }
  report(null);
  current.open(address.get("thread") && encodeURIComponent(address.get("thread")));
}

/** The token leaves the address at once, so that a link copied from there does not carry it. */
async function unlock(address) {
  const [token, ticket] = [address.get("token"), address.get("ticket")];
  address.delete("token");
  address.delete("ticket");
  history.replaceState(null, "", `#${address}`);
  if (ticket) await redeem(ticket);
  else keepToken(token);
  await show();
}

function lock() {
  current?.close();
  server = current = undefined;
  if (document.querySelector(".locked")) return;
  const token = h("input", { type: "password", required: true, "aria-label": "Token", placeholder: "Token" });
  const advice = h("p.faint", "Open the link that the server printed when it started, or paste its token.");
  const enter = () => (keepToken(token.value.trim().replace(/^\S*#token=/, "")), show());
  fill(document.body, actionForm("locked", enter, brand(), advice, h(".actions", token, submitButton("Unlock"))));
}

function start() {
  show().catch((error) => {
    if (error instanceof Refused && error.status === 401) return;
    if (!bar.isConnected) fill(document.body, bar);
    report(error);
  });
}

function switchTheme() {
  const root = document.documentElement.style;
  const dark = root.colorScheme ? root.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem("theme", (root.colorScheme = dark ? "light" : "dark"));
}

document.documentElement.style.colorScheme = localStorage.getItem("theme") ?? "";
addEventListener("hashchange", start);
addEventListener("locked", lock);
addEventListener("unhandledrejection", ({ reason }) => report(reason));
setInterval(() => document.hidden || current?.refresh().then(() => location.hash.includes("thread=") || report(null), report), LIST_EVERY_MS);
start();
