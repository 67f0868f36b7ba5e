// The open thread. The log says what is running, whoever started it; a run's stream only adds
// tokens, and says when to look again.

import { events, get, post } from "./api.js";
import { Live } from "./live.js";
import { Outline } from "./outline.js";
import { sleep } from "./pace.js";

const IDLE_MS = 1500;
const BUSY_MS = 300;
const SOONEST_MS = 80;
const STREAMED = ["updates", "messages-tuple", "custom"];

/** Emits "change" when it has been read, "live" for a token, and "lost" if it cannot be read. */
export class Thread extends EventTarget {
  runs = [];
  runsWanted = 200;
  tasks = [];
  questions = [];
  live = new Live();
  /** The subgraph whose steps are being looked at. */
  inner = null;
  #closed = new AbortController();
  #heard = null;
  #wake = () => {};
  #stale = false;

  constructor(id) {
    super();
    this.id = id;
    this.path = `threads/${id}`;
    this.outline = new Outline(id);
  }

  static freshId() {
    const hex = (byte) => byte.toString(16).padStart(2, "0");
    return Array.from(crypto.getRandomValues(new Uint8Array(16)), hex).join("");
  }

  get running() {
    return this.runs.find((run) => run.status === "running");
  }

  get timeline() {
    return this.inner ?? this.outline;
  }

  async follow() {
    while (!this.#closed.signal.aborted) {
      this.#stale = false;
      const woken = new Promise((resolve) => (this.#wake = resolve));
      if (!document.hidden || !this.status) await this.#read();
      await sleep(SOONEST_MS);
      if (!this.#stale) await Promise.race([woken, sleep(this.running ? BUSY_MS : IDLE_MS)]);
    }
  }

  refresh() {
    this.#stale = true;
    this.#wake();
  }

  close() {
    this.#closed.abort();
  }

  async enter(ns) {
    const inner = ns ? new Outline(this.id, ns) : null;
    await inner?.refresh();
    this.inner = inner;
    this.#emit("change");
  }

  async start(body, user) {
    const streams = { stream_mode: STREAMED, multitask_strategy: "reject" };
    const run = await post(`${this.path}/runs`, { ...body, ...streams }, user);
    this.#listen(run.run_id);
    this.refresh();
    return run;
  }

  async cancel() {
    await post(`${this.path}/runs/${this.running.id}/cancel`, {});
    this.refresh();
  }

  lost(error) {
    this.#emit("lost", error);
  }

  turn(runId) {
    return get(`${this.path}/turns/${runId}`);
  }

  async #read() {
    try {
      const [page] = await Promise.all([this.outline.refresh(this.runsWanted), this.inner?.refresh()]);
      const { status, owner, graph } = page.thread;
      const { runs, tasks, questions } = page;
      Object.assign(this, { status, owner, graph, runs, tasks, questions });
    } catch (error) {
      return this.lost(error);
    }
    if (this.running) this.#listen(this.running.id);
    this.#emit("change");
  }

  async #listen(runId) {
    if (this.#heard === runId) return;
    this.#heard = runId;
    const live = (this.live = new Live());
    const modes = { stream_mode: STREAMED.join() };
    try {
      for await (const event of events(`${this.path}/runs/${runId}/stream`, modes, this.#closed.signal)) {
        if (live.take(event)) this.#emit("live");
        else this.refresh();
      }
    } catch {
      this.#heard = null; // the next reading joins it again, from its start
    }
    this.refresh();
  }

  #emit(name, detail) {
    if (!this.#closed.signal.aborted) this.dispatchEvent(new CustomEvent(name, { detail }));
  }
}
