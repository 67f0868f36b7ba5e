"""Remember facts about a user across threads: the user comes in context, the facts in a store."""

from dataclasses import dataclass

from scripted import Scripted

from stepgraph.checkpoint.memory import InMemorySaver
from stepgraph.graph import START, MessagesState, StateGraph
from stepgraph.runtime import Runtime
from stepgraph.store.memory import InMemoryStore

model = Scripted(replies=[lambda prompt: prompt[0].text], repeat=True)


@dataclass
class Context:
    user: str


def remember(state: MessagesState, runtime: Runtime[Context]):
    message = state["messages"][-1]
    if message.text.startswith("Remember: "):
        fact = message.text.removeprefix("Remember: ")
        runtime.store.put((runtime.context.user, "facts"), message.id, {"text": fact})


def reply(state: MessagesState, runtime: Runtime[Context]):
    facts = [item.value["text"] for item in runtime.store.search((runtime.context.user, "facts"))]
    return {"messages": model.invoke([("system", f"I know: {facts}"), *state["messages"]])}


builder = StateGraph(MessagesState, context_schema=Context).add_sequence([remember, reply])
graph = builder.add_edge(START, "remember").compile(InMemorySaver(), store=InMemoryStore())

if __name__ == "__main__":
    turns = [("u-1", "Remember: I drink tea"), ("u-1", "What do I drink?"), ("u-2", "And me?")]
    for number, (user, text) in enumerate(turns):
        thread = {"configurable": {"thread_id": str(number)}}
        result = graph.invoke({"messages": text}, thread, context=Context(user))
        print(user, "-", result["messages"][-1].text)
