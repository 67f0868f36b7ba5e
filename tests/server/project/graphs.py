"""The graphs, auth and context that the server's tests serve."""

import asyncio
import operator
import time
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Annotated, NotRequired

from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import tool
from langgraph_sdk import Auth
from pydantic import BaseModel, Field, SecretStr
from typing_extensions import TypedDict

from stepgraph.checkpoint.memory import InMemorySaver
from stepgraph.checkpoint.serde.encrypted import EncryptedSerializer
from stepgraph.func import entrypoint, task
from stepgraph.graph import START, StateGraph
from stepgraph.graph.message import MessagesState, add_messages
from stepgraph.prebuilt import InjectedState, ToolNode, ToolRuntime
from stepgraph.types import Command, Send, interrupt

HIDDEN = "hidden-marker"


def chain(builder, *nodes, **options):
    return builder.add_sequence(nodes).add_edge(START, nodes[0].__name__).compile(**options)


def say(text):
    return GenericFakeChatModel(messages=iter([text])).invoke(f"{HIDDEN} prompt")


class Log(TypedDict, total=False):
    log: Annotated[list[str], operator.add]
    gate: str
    """A file that must exist before `hold` returns."""
    fail: bool
    bulk: int


def note(state, name):
    if state.get("gate"):
        with Path(state["gate"] + ".calls").open("a") as calls:
            calls.write(name + "\n")
    return {"log": [name]}


def first(state: Log):
    return note(state, "first")


async def hold(state: Log, writer):
    update = note(state, "hold")
    writer("holding")
    while state.get("gate") and not Path(state["gate"]).exists():
        await asyncio.sleep(0.01)
    for number in range(state.get("bulk", 0)):
        writer({"number": number, "padding": "x" * 50_000})
    if state.get("fail"):
        raise ValueError(f"{HIDDEN} exception")
    return update


def last(state: Log):
    return note(state, "last")


steps = chain(StateGraph(Log), first, hold, last)


def ask(state: Log):
    return {"log": [repr(interrupt({"question": "go?"}))]}


asks = chain(StateGraph(Log), first, ask)
guarded = chain(StateGraph(Log), first, last, interrupt_before=["last"])


def reply(state: MessagesState):
    return {"messages": [say("hello there")]}


chat = chain(StateGraph(MessagesState), reply)
locked = chain(
    StateGraph(Log),
    first,
    hold,
    ask,
    checkpointer=InMemorySaver(serde=EncryptedSerializer(b"k" * 32)),
)


@dataclass
class Customer:
    customer: str
    key: str = f"{HIDDEN} context"


class Seen(Log, total=False):
    seen: dict


def look(state: Seen, config, runtime):
    user = runtime.server_info.user
    seen = {
        "customer": runtime.context.customer,
        "language": config["configurable"].get("language"),
        "user": user and user.identity,
        "user_id": config["configurable"].get("langgraph_auth_user_id"),
    }
    return {"seen": seen}


personal = chain(StateGraph(Seen, context_schema=Customer), hold, look)


class Order(BaseModel):
    count: int = Field(gt=0)
    item_name: str = Field("tea", alias="itemName")
    due: datetime | None = None
    receipt: str = ""


def confirm(state: Order):
    return {"receipt": f"{state.count} {state.item_name} {state.due and state.due.year}"}


orders = chain(StateGraph(Order), confirm)


class Question(TypedDict):
    question: str
    when: NotRequired[datetime]


class Answer(TypedDict):
    answer: str


class Desk(Question, Answer):
    secret_notes: str
    scratch: Annotated[list, add_messages]


class Inner(TypedDict, total=False):
    answer: str
    secret_notes: str
    question: str


def draft(state: Inner):
    return {"answer": f"{HIDDEN} draft", "question": f"{HIDDEN} inner question"}


def approve(state: Inner):
    return {"secret_notes": f"{HIDDEN} {interrupt('approve?')}"}


drafting = chain(StateGraph(Inner), draft, approve)


@task(name="speak")
def rehearse():
    """It has the name of a node that is heard, and returns a key that is read."""
    return {"answer": say(f"{HIDDEN} rehearsal").content}


@task
def announce():
    return say("public words").content


def think(state: Desk, runtime):
    rehearse().result()
    scratch = [AIMessage(f"{HIDDEN} returned"), say(f"{HIDDEN} tokens")]
    return {"secret_notes": f"{HIDDEN} state {runtime.context.key}", "scratch": scratch}


def side(state):
    return {"scratch": [AIMessage(f"{HIDDEN} side")]}


def review(state: Desk):
    return {"secret_notes": drafting.invoke({}, {"metadata": {"k": HIDDEN}})["secret_notes"]}


def speak(state: Desk):
    if state["question"] == "fail":
        raise ValueError(f"{HIDDEN} exception")
    year = state["when"].year if "when" in state else "now"
    return {"answer": f"{announce().result()} {year}"}


desk = (
    StateGraph(Desk, Customer, input_schema=Question, output_schema=Answer)
    .add_node(think, metadata={"note": HIDDEN})
    .add_sequence([side, review, speak])
    .add_edge(START, "think")
    .add_conditional_edges("think", lambda _: [Send("side", {"answer": HIDDEN})], ["side"])
    .compile()
    .with_config(metadata={"account": HIDDEN}, configurable={"key": HIDDEN})
)


class Backroom(MessagesState):
    scratch: Annotated[list, add_messages]


@task
def ponder():
    return {"messages": [f"{HIDDEN} result"]}


def mutter(state: Backroom):
    ponder().result()
    quiet = GenericFakeChatModel(messages=iter([HIDDEN]), tags=["nostream"])
    scratch = [AIMessage(f"{HIDDEN} returned"), *quiet.stream("")]
    return {"scratch": scratch, "messages": [AIMessage("one moment")]}


front = chain(StateGraph(MessagesState), mutter, reply)  # closed by the key that `mutter` adds


@tool
def look_up(topic: str, state: Annotated[dict, InjectedState], runtime: ToolRuntime):
    """Writes a public reply and a private note."""
    answer = ToolMessage(f"about {topic}", tool_call_id=runtime.tool_call_id)
    return Command(update={"messages": [answer], "scratch": [AIMessage(f"{HIDDEN} note")]})


@tool
def break_down():
    """Fails."""
    raise ValueError(f"{HIDDEN} exception")


def calling(name, call_id, **args):
    return AIMessage("", tool_calls=[{"name": name, "id": call_id, "args": args}])


def plan(state: Backroom):
    look_up_aside = calling("look_up", "aside", topic=HIDDEN)
    ToolNode([look_up]).invoke({"messages": [look_up_aside]})
    return {"messages": [calling("look_up", "one", topic="tea")], "scratch": [look_up_aside]}


def plan_again(state: Backroom):
    return {"messages": [calling("break_down", "two")]}


tools = ToolNode([look_up, break_down], handle_tool_errors=False)
agent = (
    StateGraph(Backroom, input_schema=MessagesState, output_schema=MessagesState)
    .add_sequence([plan, ("act", tools), plan_again, ("act_again", tools)])
    .add_edge(START, "plan")
    .compile()
)


@task
def double(number):
    return number * 2


@entrypoint()
def doubling(number: int):
    return double(number).result() + interrupt("add?")


def stuck(state: Log):
    note(state, "hold")
    time.sleep(600)


blocked = chain(StateGraph(Log), first, stuck)


def made(config=None):
    """Has the nodes that a run's config names."""
    settings = config["configurable"]
    nodes = [globals()[name] for name in settings.get("nodes", ["first"])]
    return chain(StateGraph(Seen if settings.get("wider") else Log), *nodes)


@asynccontextmanager
async def lent(runtime):
    running = runtime.execution_runtime
    connection = {"to": running and running.context.customer, "open": True}

    def use(state, store):
        return {"seen": connection | {"same_store": store is runtime.store}}

    yield StateGraph(Seen, Customer).add_node(use).add_edge(START, "use")
    connection["open"] = False


auth = Auth()


@auth.authenticate
async def authenticate(authorization):
    if not (authorization or "").startswith("Bearer "):
        raise Auth.exceptions.HTTPException(401, "Sign in first.")
    name = authorization.removeprefix("Bearer ")
    if name == "crash":
        raise ValueError(f"{HIDDEN} exception")
    return {"identity": name, "team": name[0], "extra": HIDDEN, "token": SecretStr("never-stored")}


teams = Auth()
teams.authenticate(authenticate)


@teams.on
async def same_team(ctx, value):
    if ctx.user.identity == "banned":
        return False
    if ctx.action == "create_run":
        value["kwargs"]["config"]["configurable"]["language"] = ctx.user.team
    value.setdefault("metadata", {})["teams"] = [ctx.user.team]
    return {"teams": {"$contains": ctx.user["team"]}}


@teams.on.store(actions=["put", "get"])
async def team_store(ctx, value):
    value["namespace"] = (ctx.user.team, *value["namespace"])


@asynccontextmanager
async def make_context(user, context, attempt):
    try:
        yield Customer(f"{user.identity}/{user['team']}{context.get('suffix', '')}#{attempt}")
    finally:
        Path("closed.log").write_text(f"{user.identity} {time.time()}")
