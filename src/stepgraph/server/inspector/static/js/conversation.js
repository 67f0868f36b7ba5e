// The thread as a conversation: its messages if it has any, or else each run's input and output.

import { get } from "./api.js";
import { button, empty, fill, h, whenChanged } from "./dom.js";
import { nodeList } from "./format.js";
import { isComposite } from "./json.js";
import { bubble, messageView } from "./messages.js";
import { latestOnly } from "./pace.js";
import { actionForm, problemView, submitButton } from "./problems.js";
import { promptView, questionView } from "./questions.js";
import { storedView, valueView } from "./value.js";

const MESSAGES = 60;
const TURNS = 12;
const NEAR_THE_END = 60;

export function conversationView(graph, thread, run) {
  const [past, live, waiting] = [h(".stack"), h(".stack"), h(".stack")];
  const element = h(".conversation", { role: "log" }, h(".stack", past, live, waiting));
  if (!thread) return fill(element, empty("Start a thread", graph.description));

  stickToEnd(element);
  const turns = new Map();
  const turn = ({ id, status }) => {
    const key = `${id} ${status}`;
    if (!turns.has(key)) turns.set(key, thread.turn(id).catch(() => (turns.delete(key), {})));
    return turns.get(key);
  };
  let pages = 1;
  let stored = new Set();

  const earlier = () => button("Show earlier", showMore, "link");

  function showMore() {
    pages += 1;
    thread.runsWanted += TURNS;
    thread.refresh();
  }

  async function messages() {
    const query = { key: graph.chat_key, last: pages * MESSAGES };
    const head = thread.outline.head;
    const { value, length } = head ? await get(`${thread.path}/steps/${head.id}/value`, query) : {};
    const shown = [value ?? []].flat();
    const last = thread.runs.at(-1);
    const { error } = last?.status === "error" ? await turn(last) : {};
    stored = new Set(shown.map((message) => message?.id));
    return [length > shown.length && earlier(), shown.map(messageView), error && problemView(error.message)];
  }

  async function exchanges() {
    const runs = thread.runs.slice(-pages * TURNS);
    const found = await Promise.all(runs.map(turn));
    const views = found.map((each, at) => turnView(thread, each, at === runs.length - 1));
    return [runs.length < thread.runs.length && earlier(), views];
  }

  const showPast = whenChanged(latestOnly(thread, async () => {
    fill(past, await (graph.chat_key ? messages() : exchanges()));
    showLive();
  }));

  function showLive() {
    const streamed = thread.running ? [...thread.live.messages] : [];
    const fresh = streamed.filter(([id, { text }]) => text && !stored.has(id));
    fill(
      live,
      thread.live.notes.map((note) => bubble("note", null, valueView(note))),
      fresh.map(([, { node, text }]) => bubble("streaming", node, h("span.text", text))),
    );
  }

  const showWaiting = whenChanged((running, questions, due, failed) => {
    if (running) {
      const what = h("span", `Running ${due}`);
      fill(waiting, actionForm("status", () => thread.cancel(), h("i.dot.busy"), what, submitButton("Stop", "plain")));
    } else if (questions.length) {
      // By id, so that an answer cannot land on a question that has since taken this one's place.
      const answer = (question) => (value) => run({ command: { resume: { [question.id]: value } } });
      fill(waiting, questions.map((question) => questionView(question, answer(question))));
    } else {
      const what = h("span", failed ? `Failed in ${failed}` : `Stopped before ${due}`);
      const onward = submitButton(failed ? "Try again" : "Continue");
      fill(waiting, due ? actionForm("status", () => run({}), what, onward) : null);
    }
  });

  function update() {
    showPast(pages, thread.runs.slice(-pages * TURNS), graph.chat_key && thread.outline.head?.id);
    const names = (tasks) => nodeList(tasks.map((task) => task.node));
    const failed = thread.tasks.filter((task) => task.status === "failed");
    showWaiting(Boolean(thread.running), thread.questions, names(thread.tasks), names(failed));
  }

  let frame = 0;
  thread.addEventListener("change", update);
  thread.addEventListener("live", () => (frame ||= requestAnimationFrame(() => ((frame = 0), showLive()))));
  return element;
}

function turnView(thread, { input = null, command, by_operator, status, error, questions, output, step }, isLast) {
  const fetcher = (key) => async () => (await get(`${thread.path}/steps/${step}/value`, { key })).value;
  const who = by_operator ? "operator" : thread.owner;
  const entry = (each) => h(".result", h(".label", each.key), storedView(each, fetcher(each.key), 2));
  return [
    input !== null && bubble("user", null, inputView(input)),
    command && bubble("user", `${who ?? "client"} ${"resume" in command ? "answered" : "sent"}`, valueView(answerIn(command))),
    input === null && command === null && h(".aside", "Continued"),
    !isLast && questions?.map(({ value }) => bubble("asked", "asked", promptView(value))),
    output?.length > 0 && bubble("assistant", null, output.map(entry)),
    status === "interrupted" && h(".aside", "Cancelled"),
    error && problemView(error.message),
  ];
}

function inputView(input) {
  const values = isComposite(input) ? Object.values(input) : [input];
  return promptView(values.length === 1 && typeof values[0] === "string" ? values[0] : input);
}

function answerIn(command) {
  if (!("resume" in command)) return command;
  const entries = isComposite(command.resume) ? Object.entries(command.resume) : [];
  return entries.length === 1 && /^[0-9a-f]{32}$/.test(entries[0][0]) ? entries[0][1] : command.resume;
}

/** Whether its content grows or its frame shrinks, unless the reader has scrolled away. */
function stickToEnd(scroller) {
  let end = 0;
  const observer = new ResizeObserver(() => {
    const wasAtEnd = end - scroller.scrollTop < NEAR_THE_END;
    end = scroller.scrollHeight - scroller.clientHeight;
    if (wasAtEnd) scroller.scrollTop = end;
  });
  for (const watched of [scroller, scroller.firstChild]) observer.observe(watched);
}
