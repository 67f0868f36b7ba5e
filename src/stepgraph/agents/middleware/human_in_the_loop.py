"""Pausing an agent so that a person can approve, edit, reject or answer a tool call."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from operator import or_
from typing import Annotated, Any, Literal, NotRequired, TypeAlias, get_args

from langchain_core.messages import ToolCall, ToolMessage
from pydantic import AfterValidator, Discriminator
from typing_extensions import TypedDict

from stepgraph.agents.middleware.types import AgentMiddleware, AgentState, PrivateStateAttr, Update
from stepgraph.config import get_config
from stepgraph.engine.driver import Driver
from stepgraph.prebuilt._calling import Handler, hook_forms, wrapper_forms
from stepgraph.prebuilt._injection import tool_runtime
from stepgraph.prebuilt._tool_outputs import error_message
from stepgraph.prebuilt._turns import last_turn, unanswered
from stepgraph.prebuilt.tool_node import ToolCallRequest
from stepgraph.runtime import Runtime, get_runtime
from stepgraph.schema.fields import fields_of
from stepgraph.types import Command, interrupt

DecisionType: TypeAlias = Literal["approve", "edit", "reject", "respond"]

_EDIT_NOTICE = "A reviewer changed this call before it ran, on purpose. Do not send it again."


class Action(TypedDict):
    name: str
    args: dict[str, Any]


class ActionRequest(Action):
    description: NotRequired[str]


class ReviewConfig(TypedDict):
    action_name: str
    allowed_decisions: list[DecisionType]
    args_schema: NotRequired[dict[str, Any]]


class HITLRequest(TypedDict):
    """The question about a turn's calls."""

    action_requests: list[ActionRequest]
    review_configs: list[ReviewConfig]


class ToolApprovalRequest(ActionRequest):
    """The question about one call, in "per_call" mode."""

    type: Literal["tool_approval"]
    tool_call_id: str | None


class ApproveDecision(TypedDict):
    type: Literal["approve"]


class EditDecision(TypedDict):
    type: Literal["edit"]
    edited_action: Action


class RejectDecision(TypedDict):
    type: Literal["reject"]
    message: NotRequired[str | None]


class RespondDecision(TypedDict):
    type: Literal["respond"]
    message: str


Decision: TypeAlias = ApproveDecision | EditDecision | RejectDecision | RespondDecision
_DECISIONS = dict(zip(get_args(DecisionType), get_args(Decision), strict=True))


class HITLResponse(TypedDict):
    decisions: list[Annotated[Decision, Discriminator("type")]]


class InterruptOnConfig(TypedDict):
    allowed_decisions: list[DecisionType]
    description: NotRequired[str | Callable[[ToolCall, Any, Runtime[Any]], str]]
    args_schema: NotRequired[dict[str, Any]]
    when: NotRequired[Callable[[ToolCallRequest], bool]]


class _ReviewState(AgentState):
    hitl_reviews: NotRequired[Annotated[dict[str, Any], PrivateStateAttr]]
    """For each such middleware, the id of the message that it last asked about, and the edits."""


class HumanInTheLoopMiddleware(AgentMiddleware):
    """Asks before running the tools in `interrupt_on`. The agent needs a checkpointer.

    By default a turn's calls make one question, answered with `{"decisions": [...]}` in their
    order. With `interrupt_mode="per_call"` each call is a question, answered with one decision.
    An answer that does not fit raises, and leaves the question open.
    """

    state_schema = _ReviewState

    def __init__(
        self,
        interrupt_on: Mapping[str, bool | InterruptOnConfig],
        *,
        description_prefix: str = "Tool execution requires approval",
        edit_notice: str | None = _EDIT_NOTICE,
        interrupt_mode: Literal["batched", "per_call"] = "batched",
    ) -> None:
        if interrupt_mode not in ("batched", "per_call"):
            raise ValueError("interrupt_mode must be 'batched' or 'per_call'.")
        self.interrupt_on = {n: _gate(n, on) for n, on in interrupt_on.items() if on is not False}
        self.description_prefix = description_prefix
        self.edit_notice = edit_notice
        self.interrupt_mode = interrupt_mode

    async def _review_turn(self, driver: Driver, state: Any, runtime: Runtime[Any]) -> Update:
        asked, answers = last_turn(state["messages"])
        if asked is None or self.interrupt_mode == "per_call":
            return None
        named = [call for call in unanswered(asked, answers) if call["name"] in self.interrupt_on]
        if not named:
            return None
        calls = [call for call in named if self._is_gated(_request(call, state, runtime))]
        decided = list(zip(calls, self._ask_about(calls, state) if calls else (), strict=True))
        edits = {call["id"]: d["edited_action"] for call, d in decided if d["type"] == "edit"}
        reviews = {**state.get("hitl_reviews", {}), self.name: [asked.id, edits]}
        replies = [reply for call, decision in decided if (reply := _reply(call, decision))]
        return {"hitl_reviews": reviews, "messages": replies}

    after_model, aafter_model = hook_forms(_review_turn)

    async def _guard(self, driver: Driver, request: ToolCallRequest, handler: Handler) -> Any:
        decision = self._decision(request)
        if reply := _reply(request.tool_call, decision):
            return reply
        if decision["type"] == "approve":
            return await handler(request)
        action = decision["edited_action"]
        tool = request.tool
        if action["name"] != request.tool_call["name"]:
            tool = next((t for t in request.runtime.tools if t.name == action["name"]), None)
        edited = request.override(tool_call={**request.tool_call, **action}, tool=tool)
        return self._with_notice(await handler(edited), edited.tool_call)

    wrap_tool_call, awrap_tool_call = wrapper_forms(_guard)

    def _decision(self, request: ToolCallRequest) -> Any:
        call, state = request.tool_call, request.state
        reviewed, edits = state.get("hitl_reviews", {}).get(self.name, (None, {}))
        if reviewed and (asked := last_turn(state["messages"])[0]) and asked.id == reviewed:
            edit = edits.get(call["id"])
            return {"type": "edit", "edited_action": edit} if edit else {"type": "approve"}
        if not self._is_gated(request):
            return {"type": "approve"}
        if self.interrupt_mode == "batched":  # a jump came straight here, round the review
            return self._ask_about([call], state)[0]
        question = {"type": "tool_approval", "tool_call_id": call["id"], **self._shown(call, state)}
        allowed = self.interrupt_on[call["name"]]["allowed_decisions"]
        return interrupt(question, response_schema=_decision_schema(request, allowed))

    def _is_gated(self, request: ToolCallRequest) -> bool:
        gate = self.interrupt_on.get(request.tool_call["name"])
        return gate is not None and ("when" not in gate or bool(gate["when"](request)))

    def _ask_about(self, calls: Sequence[ToolCall], state: Any) -> list[Any]:
        configs = [self._review_config(call["name"]) for call in calls]
        shown = [self._shown(call, state) for call in calls]
        schema: Any = Annotated[HITLResponse, AfterValidator(lambda r: _fitting(configs, r))]
        question = HITLRequest(action_requests=shown, review_configs=configs)
        return interrupt(question, response_schema=schema)["decisions"]  # type: ignore[no-any-return]

    def _review_config(self, name: str) -> ReviewConfig:
        gate = self.interrupt_on[name]
        config = ReviewConfig(action_name=name, allowed_decisions=gate["allowed_decisions"])
        if "args_schema" in gate:
            config["args_schema"] = gate["args_schema"]
        return config

    def _shown(self, call: ToolCall, state: Any) -> ActionRequest:
        name, args = call["name"], call["args"]
        usual = f"{self.description_prefix}\n\nTool: {name}\nArgs: {args}"
        given = self.interrupt_on[name].get("description", usual)
        text = given(call, state, get_runtime()) if callable(given) else given
        return ActionRequest(name=name, args=args, description=text)

    def _with_notice(self, result: Any, call: ToolCall) -> Any:
        """The model's message still shows its own call, so it must be told what ran."""
        if isinstance(result, list):
            return [self._with_notice(item, call) for item in result]
        if isinstance(result, Command) and isinstance(result.update, dict):
            if "messages" not in result.update:
                return result
            messages = self._with_notice(result.update["messages"], call)
            update = {**result.update, "messages": messages}
            return Command(graph=result.graph, update=update, goto=result.goto)
        is_answer = isinstance(result, ToolMessage) and result.tool_call_id == call["id"]
        if not (is_answer and self.edit_notice):
            return result
        arguments = json.dumps(call["args"], ensure_ascii=False, default=str)
        notice = f"{self.edit_notice} What ran: {call['name']} with {arguments}.\n\n"
        if isinstance(result.content, str):
            return result.model_copy(update={"content": notice + result.content})
        blocks = [{"type": "text", "text": notice}, *result.content]
        return result.model_copy(update={"content": blocks})


def _gate(name: str, given: Any) -> InterruptOnConfig:
    if given is True:
        return {"allowed_decisions": list(_DECISIONS)}
    allowed = given.get("allowed_decisions") if isinstance(given, Mapping) else None
    if not allowed or not set(allowed) <= _DECISIONS.keys():
        raise ValueError(
            f"interrupt_on['{name}'] must be True, False, or a dict whose allowed_decisions lists "
            f"some of {list(_DECISIONS)}."
        )
    return given  # type: ignore[no-any-return]


def _request(call: ToolCall, state: Any, runtime: Runtime[Any]) -> ToolCallRequest:
    return ToolCallRequest(call, None, state, tool_runtime(runtime, state, get_config(), call, []))


def _fitting(configs: Sequence[ReviewConfig], response: HITLResponse) -> HITLResponse:
    decisions = response["decisions"]
    if len(decisions) != len(configs):
        raise ValueError(
            f"Number of human decisions ({len(decisions)}) does not match number of hanging tool "
            f"calls ({len(configs)})."
        )
    for decision, config in zip(decisions, configs, strict=True):
        if decision["type"] not in config["allowed_decisions"]:
            raise ValueError(
                f"Decision type '{decision['type']}' is not allowed for tool "
                f"'{config['action_name']}'. Expected one of {config['allowed_decisions']}."
            )
    return response


def _decision_schema(request: ToolCallRequest, allowed: Sequence[DecisionType]) -> Any:
    """One call's possible answers. An edit must keep the tool, and fit its arguments' types."""
    make: Any = TypedDict
    schema = request.tool and request.tool.tool_call_schema
    args: Any = dict[str, Any]
    if isinstance(schema, type):
        fields = fields_of(schema).items()
        args = make(
            "Arguments",
            {n: f.annotation if f.required else NotRequired[f.annotation] for n, f in fields},
        )
    action = make("EditedAction", {"name": Literal[request.tool_call["name"]], "args": args})
    edit = make("EditDecision", {"type": Literal["edit"], "edited_action": action})
    choices = [edit if kind == "edit" else _DECISIONS[kind] for kind in allowed]
    return Annotated[reduce(or_, choices), Discriminator("type")] if choices[1:] else choices[0]


def _reply(call: ToolCall, decision: Any) -> ToolMessage | None:
    """What stands in for the tool's answer, if the decision is not to run it."""
    name, text = call["name"], decision.get("message")
    if decision["type"] == "respond":
        return ToolMessage(text, name=name, tool_call_id=call["id"])
    if decision["type"] == "reject":
        why = f" with reason: {text}" if text else ". It did not run. Do not try it again unasked."
        return error_message(call, f"User rejected the tool call for `{name}`{why}")
    return None
