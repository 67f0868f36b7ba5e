"""Replacing the older part of a long conversation with a summary of it."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypeAlias

from langchain_core.exceptions import ContextOverflowError
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AnyMessage, HumanMessage, RemoveMessage, get_buffer_string
from langchain_core.messages.utils import count_tokens_approximately
from langchain_core.runnables import Runnable
from typing_extensions import TypedDict

from stepgraph.agents.middleware.model_retry import ModelRetryMiddleware
from stepgraph.agents.middleware.types import AgentMiddleware, Update
from stepgraph.constants import TAG_NOSTREAM
from stepgraph.engine.driver import Driver
from stepgraph.graph.message import REMOVE_ALL_MESSAGES
from stepgraph.prebuilt._calling import Hook, hook_forms, invoke
from stepgraph.prebuilt._models import chat_model
from stepgraph.prebuilt._turns import last_turn

ContextSize: TypeAlias = tuple[Literal["fraction", "tokens", "messages"], float]

DEFAULT_SUMMARY_PROMPT = """\
The conversation below is about to be replaced by your summary, and the assistant will go on from
that alone. Write down what the user wants, the facts and decisions so far (with exact names,
numbers and identifiers), what has been done, and what remains. Reply with the summary only.

<messages>
{messages}
</messages>"""

_RETRIES = ModelRetryMiddleware(on_failure="error")


class TriggerClause(TypedDict, total=False):
    """Thresholds that must all be reached."""

    tokens: int
    messages: int
    fraction: float


class SummarizationMiddleware(AgentMiddleware):
    """Once any `trigger` is reached, summarises all but the latest messages, which `keep` sizes.

    A size is ("messages", n), ("tokens", n) or ("fraction", share of the model's input limit). A
    tool call is never parted from its answers. `summarizer` writes in place of `model`: another
    model, or a Runnable or function from messages to text. If no summary can be had, the run
    fails and the conversation stays whole.
    """

    def __init__(
        self,
        model: str | BaseChatModel,
        *,
        trigger: ContextSize | TriggerClause | list[ContextSize | TriggerClause] | None = None,
        keep: ContextSize = ("messages", 20),
        token_counter: Callable[[Any], int] = count_tokens_approximately,
        summary_prompt: str = DEFAULT_SUMMARY_PROMPT,
        trim_tokens_to_summarize: int | None = 4000,
        summarizer: Any = None,
    ) -> None:
        self.model = chat_model(model)
        self.summarizer = self.model if summarizer is None else chat_model(summarizer)
        self.token_counter = token_counter
        self.summary_prompt = summary_prompt
        self.trim_tokens_to_summarize = trim_tokens_to_summarize
        clauses = trigger if isinstance(trigger, list) else [] if trigger is None else [trigger]
        self._triggers = [self._clause(clause) for clause in clauses]
        self._keep = self._size(*keep)

    def _clause(self, given: Any) -> list[tuple[str, int]]:
        if not given:
            raise ValueError("A trigger needs at least one of tokens, messages and fraction.")
        return [
            self._size(*size) for size in (given.items() if isinstance(given, Mapping) else [given])
        ]

    def _size(self, unit: str, amount: float) -> tuple[str, int]:
        if unit not in ("fraction", "tokens", "messages"):
            raise ValueError(
                f"Unsupported context size type '{unit}'. Use tokens, messages or fraction."
            )
        if amount <= 0 or (unit == "fraction" and amount > 1):
            raise ValueError(
                f"({unit!r}, {amount}) must be greater than 0, and a fraction at most 1."
            )
        if unit != "fraction":
            return unit, int(amount)
        if limit := (getattr(self.model, "profile", None) or {}).get("max_input_tokens"):
            return "tokens", max(1, int(limit * amount))
        raise ValueError(
            "Model profile information is required to use a fraction. Give the model "
            "profile={'max_input_tokens': ...}, or use ('tokens', n)."
        )

    async def _shorten(self, driver: Driver, state: Any, runtime: Any) -> Update:
        messages = state["messages"]
        if not any(all(self._reaches(messages, *size) for size in c) for c in self._triggers):
            return None
        cut = self._cut(messages)
        if cut == 0 or (cut == 1 and _is_summary(messages[0])):
            return None
        text = await self._summary(driver, self._trimmed(messages[:cut]))
        if not text.strip():
            raise ValueError("The summary came back empty, so the conversation was left as it is.")
        summary = HumanMessage(
            f"Here is a summary of the conversation to date:\n\n{text.strip()}",
            additional_kwargs={"lc_source": "summarization"},
        )
        return {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), summary, *messages[cut:]]}

    before_model, abefore_model = hook_forms(_shorten)

    def _reaches(self, messages: Sequence[AnyMessage], unit: str, amount: int) -> bool:
        if unit == "messages":
            return len(messages) >= amount
        latest = last_turn(messages)[0]
        reported = latest.usage_metadata["total_tokens"] if latest and latest.usage_metadata else 0
        return reported >= amount or self.token_counter(messages) >= amount

    def _cut(self, messages: Sequence[AnyMessage]) -> int:
        """The place of the first message to keep."""
        unit, amount = self._keep
        cut = len(messages) - amount if unit == "messages" else self._tail(messages, amount)
        while cut > 0 and messages[cut].type == "tool":
            cut -= 1
        return max(cut, 0)

    def _tail(self, messages: Sequence[AnyMessage], tokens: int) -> int:
        """Where the longest ending within `tokens` starts. It has the last message at least."""
        starts = range(len(messages) - 1)
        return bisect_left(starts, True, key=lambda n: self.token_counter(messages[n:]) <= tokens)

    def _trimmed(self, messages: list[AnyMessage]) -> list[AnyMessage]:
        """The first message always stays: it is the task, or the summary of all before."""
        if self.trim_tokens_to_summarize is None:
            return messages
        first, rest = messages[:1], messages[1:]
        room = self.trim_tokens_to_summarize - self.token_counter(first)
        return first + rest[self._tail(rest, room) :]

    async def _summary(self, driver: Driver, messages: list[AnyMessage]) -> str:
        config = {"tags": [TAG_NOSTREAM], "metadata": {"lc_source": "summarization"}}
        writer = self.summarizer
        if not isinstance(writer, Runnable):
            return _text(await Hook.of("summarizer", writer).call(driver, messages))
        if not isinstance(writer, BaseChatModel):
            return _text(await invoke(driver, writer, messages, config))

        async def ask(history: str) -> Any:
            prompt = self.summary_prompt.replace("{messages}", history)
            return await invoke(driver, writer, prompt, config)

        history = get_buffer_string(messages)
        try:
            return _text(await _RETRIES.with_retries(driver, history, ask))
        except ContextOverflowError:
            quarter = len(history) // 4
            return _text(await ask(f"{history[:quarter]}\n[...]\n{history[-quarter:]}"))


def _text(reply: Any) -> str:
    text = getattr(reply, "text", reply)
    if not isinstance(text, str):
        raise TypeError(f"The summarizer must return text, not {type(reply).__name__}.")
    return text


def _is_summary(message: AnyMessage) -> bool:
    return message.additional_kwargs.get("lc_source") == "summarization"
