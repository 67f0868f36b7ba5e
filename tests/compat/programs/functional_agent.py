from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint, task
from langgraph.graph import add_messages
from langgraph.types import Command, interrupt
from scripted import Scripted, call, show

model = Scripted(
    replies=[call("weather", city="Oslo") + call("weather", city="Rome"), "Both fine", "Bye"]
)


@tool
def weather(city: str):
    """The weather."""
    return f"Fine in {city}"


@task
def call_model(messages):
    return model.invoke(messages)


@task
def call_tool(tool_call):
    return weather.invoke(tool_call)


@entrypoint(checkpointer=InMemorySaver())
def agent(messages, previous):
    messages = add_messages(previous or [], messages)
    response = call_model(messages).result()
    while response.tool_calls:
        interrupt("Run the tools?")
        futures = [call_tool(c) for c in response.tool_calls]
        messages = add_messages(messages, [response, *[f.result() for f in futures]])
        response = call_model(messages).result()
    messages = add_messages(messages, response)
    return entrypoint.final(value=messages, save=messages)


if __name__ == "__main__":
    config = {"configurable": {"thread_id": "1"}}
    print(agent.invoke([{"role": "user", "content": "Weather?"}], config)["__interrupt__"][0].value)
    agent.invoke(Command(resume=True), config)
    show(agent.invoke([{"role": "user", "content": "Thanks"}], config))
