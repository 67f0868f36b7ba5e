// The steps of one graph or subgraph on a thread. Each refresh fetches only the new ones.

import { get } from "./api.js";

export class Outline {
  /** Oldest first, without the checkpoints that only wait for an input to be applied. */
  steps = [];
  /** The ids of the steps that led to the last. The rest were left behind by forks. */
  branch = new Set();
  longest = 0;
  #all = new Map();
  #first = null;

  constructor(threadId, ns = "") {
    this.path = `threads/${threadId}`;
    this.ns = ns;
  }

  get head() {
    return this.steps.at(-1);
  }

  find(id) {
    return this.#all.get(id);
  }

  /** The shown step that `step` follows from. */
  parentOf(step) {
    do step = this.#all.get(step.parent);
    while (step?.source === "input");
    return step;
  }

  async refresh(runs) {
    for (;;) {
      const start = this.head?.id;
      const page = await get(`${this.path}/outline`, { ns: this.ns, start, runs });
      const rewritten = start && (page.steps[0]?.id !== start || page.first !== this.#first);
      this.#first = page.first;
      if (rewritten) this.#all.clear(); // by a rollback, or by pruning
      else for (const step of page.steps) this.#all.set(step.id, step);
      if (rewritten || page.steps.length > 1 || !start) this.#arrange();
      else this.steps[this.steps.length - 1] = page.steps[0];
      if (!rewritten && !page.more) return page;
    }
  }

  #arrange() {
    const all = [...this.#all.values()];
    this.steps = all.filter((step) => step.source !== "input" || step.failed || step === all.at(-1));
    this.longest = all.reduce((most, step) => Math.max(most, step.seconds ?? 0), 0);
    this.branch = new Set();
    for (let step = this.head; step; step = this.#all.get(step.parent)) this.branch.add(step.id);
  }
}
