// Keeping up with a thread that changes faster than it can be read.

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/**
 * Calls that come while `work` is under way make one more call after it, with the last arguments.
 * During a run, each is followed by a rest, so that watching takes little from the run.
 */
export function latestOnly(thread, work) {
  let [next, busy] = [null, false];
  return async (...given) => {
    next = given;
    if (busy) return;
    busy = true;
    while (next) {
      const [now, began] = [next, performance.now()];
      next = null;
      await work(...now).catch((error) => thread.lost(error));
      if (thread.running) await sleep(Math.min(1000, 3 * (performance.now() - began)));
    }
    busy = false;
  };
}
