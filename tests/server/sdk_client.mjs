// Drives a server through the JavaScript SDK: node sdk_client.mjs SDK_FOLDER URL
import assert from "node:assert/strict";
import { createRequire } from "node:module";

const [folder, apiUrl] = process.argv.slice(2);
const { Client } = createRequire(`${folder}/`)("@langchain/langgraph-sdk");
const signIn = (name) =>
  new Client({ apiUrl, apiKey: null, defaultHeaders: { Authorization: `Bearer ${name}` } });
const collect = async (stream) => {
  const parts = [];
  for await (const part of stream) parts.push(part);
  return parts;
};
const client = signIn("jo");
const newThread = async () => (await client.threads.create()).thread_id;
const ALL = ["first", "hold", "last"];

const [assistant] = await client.assistants.search({ graphId: "steps" });
assert.deepEqual(await client.runs.wait(null, assistant.assistant_id, { input: {} }), { log: ALL });
assert.ok((await client.assistants.getSchemas(assistant.assistant_id)).input_schema.properties.log);
assert.equal((await client.assistants.getGraph("steps", { xray: true })).nodes.length, 5);
const saved = await client.assistants.create({
  graphId: "personal",
  config: { configurable: { language: "fr" } },
});
const { seen } = await client.runs.wait(null, saved.assistant_id, { input: {} });
assert.deepEqual([seen.customer, seen.language], ["jo/j#1", "fr"]);

const chat = await collect(
  client.runs.stream(await newThread(), "chat", {
    input: { messages: [{ type: "human", content: "hi" }] },
    streamMode: ["messages-tuple", "values"],
    streamResumable: true,
  }),
);
const tokens = chat.filter((part) => part.event === "messages").map((part) => part.data[0].content);
assert.equal(tokens.join(""), "hello there");
assert.equal(chat.at(-1).data.messages.length, 2);

const asked = await newThread();
const paused = await client.runs.wait(asked, "asks", { input: {} });
assert.deepEqual(paused.__interrupt__[0].value, { question: "go?" });
assert.deepEqual((await client.threads.getState(asked)).next, ["ask"]);
const answered = await client.runs.wait(asked, "asks", { command: { resume: false } });
assert.deepEqual(answered.log, ["first", "False"]);

const thread = await newThread();
const run = await client.runs.create(thread, "steps", { input: {}, streamMode: "updates" });
assert.deepEqual(await client.runs.join(thread, run.run_id), { log: ALL });
const events = await collect(client.runs.joinStream(thread, run.run_id, { lastEventId: "-1" }));
const rejoin = { lastEventId: events[1].id, streamMode: ["updates"] };
assert.deepEqual(await collect(client.runs.joinStream(thread, run.run_id, rejoin)), events.slice(2));
const history = await client.threads.getHistory(thread, { limit: 3 });
const edit = { values: { log: ["edit"] }, checkpoint: history[1].checkpoint };
const fork = await client.threads.updateState(thread, edit);
const forked = await client.runs.wait(thread, "steps", { checkpointId: fork.configurable.checkpoint_id });
assert.deepEqual(forked.log, ["first", "hold", "edit", "last"]);

const later = await client.runs.create(thread, "steps", { input: {}, afterSeconds: 3600 });
await client.runs.cancel(thread, later.run_id, true);
assert.equal((await client.runs.get(thread, later.run_id)).status, "interrupted");
assert.equal((await client.runs.list(thread)).length, 3);
await assert.rejects(client.runs.wait(null, "steps", { input: { fail: true } }), /Error id/);
await assert.rejects(client.runs.wait(null, "desk", { input: {} }), /input\.question/);
await assert.rejects(signIn("kim").threads.get(thread), /404/);

await client.store.putItem(["js"], "k", { n: 1 });
assert.deepEqual((await client.store.getItem(["js"], "k")).value, { n: 1 });
assert.equal((await client.store.searchItems(["js"])).items.length, 1);
await client.store.deleteItem(["js"], "k");
assert.equal(await client.store.getItem(["js"], "k"), null);

const cron = await client.crons.create("steps", { schedule: "0 0 1 1 *", input: {} });
assert.equal((await client.crons.search())[0].cron_id, cron.cron_id);
await client.crons.delete(cron.cron_id);
await client.threads.delete(thread);
assert.equal(await client.threads.count(), 2);
