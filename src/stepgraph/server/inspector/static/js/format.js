// Values as words.

export const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

export function duration(seconds) {
  if (seconds === null) return "";
  if (seconds < 0.0001) return "<0.1 ms";
  if (seconds < 0.01) return `${(seconds * 1000).toFixed(1)} ms`;
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  return seconds < 120 ? `${seconds.toFixed(1)} s` : `${Math.round(seconds / 60)} min`;
}

export function age(time) {
  const minutes = Math.floor((Date.now() - Date.parse(time)) / 60_000);
  if (minutes < 60) return minutes < 1 ? "now" : `${minutes} min`;
  return minutes < 1440 ? `${Math.floor(minutes / 60)} h` : `${Math.floor(minutes / 1440)} d`;
}

export const STATUS = { idle: "Idle", busy: "Running", interrupted: "Paused", error: "Failed" };

/** "a, b ×3". */
export function nodeList(names) {
  const groups = [...Map.groupBy(names, (name) => (name === "__start__" ? "input" : name))];
  return groups.map(([name, all]) => (all.length > 1 ? `${name} ×${all.length}` : name)).join(", ");
}

export function stepName(step) {
  if (step.source === "loop") return nodeList(step.by);
  return { input: "input", update: "edit", fork: "fork" }[step.source];
}

export const route = (step) => nodeList(step.next) || "end";
