"""The checks by name, and what each says when it fires.

A message gives the node, the key or target, what was wanted and the fix. It shows a value's
type and never the value, which may be private.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from contextvars import ContextVar
from typing import Any, Literal

from stepgraph.constants import START
from stepgraph.errors import (
    BadOutputError,
    ContextError,
    InvalidUpdateError,
    RuleError,
    UnstorableError,
)

RULES = frozenset(
    {
        "absent-context",
        "bad-output",
        "dead-end",
        "double-dispatch",
        "nothing-to-resume",
        "private-stream",
        "router-write",
        "secret-in-state",
        "swallowed-interrupt",
        "undeclared-goto",
        "uneven-branches",
        "unknown-key",
        "unreachable-node",
        "wrong-type",
    }
)

Allow = Collection[str] | Literal["all"]
Mismatch = tuple[Sequence[str | int], str]

COMPILE_CHECKS: ContextVar[bool] = ContextVar("stepgraph_compile_checks", default=True)
"""Off while `stepgraph check` loads a file, so that it can report every fault at once."""

_waived_everywhere: set[str] = set()


def waive_everywhere(allow: Allow) -> None:
    """Waive rules for every graph that this process compiles from now on."""
    _waived_everywhere.update(RULES - enforced(allow))


def enforced(allow: Allow) -> frozenset[str]:
    """The rules that remain once `allow` is waived."""
    if allow == "all":
        return frozenset()
    names = {allow} if isinstance(allow, str) else set(allow)
    for name in names - RULES:
        raise ValueError(f"allow= names no rule '{name}'{did_you_mean(name, RULES)}.")
    return RULES - names - _waived_everywhere


def did_you_mean(word: object, choices: Iterable[str]) -> str:
    import difflib

    close = difflib.get_close_matches(str(word), list(choices), n=1)
    return f" (did you mean '{close[0]}'?)" if close else ""


def located(mismatch: Mismatch) -> str:
    path, problem = mismatch
    steps = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    return f"'{steps.removeprefix('.')}' {problem}" if path else f"it {problem}"


def _writer(node: str) -> str:
    return "The input" if node == START else f"Node '{node}'"


def _listed(names: Iterable[object], most: int = 12) -> str:
    quoted = [f"'{name}'" for name in names]
    return ", ".join(quoted[:most]) + (", …" if len(quoted) > most else "")


def absent_context(schema: str, key: str | None, problem: str) -> ContextError:
    return ContextError(
        "absent-context",
        f"The graph needs a context of type {schema}, but {problem}. Pass context=... on every "
        f"call, resumes included, or make it optional with context_schema={schema} | None.",
        key=key,
    )


def dead_end(
    node: str, target: object, choices: Collection[Any], *, how: str = "goes to"
) -> RuleError:
    shown = f"'{target}'" if isinstance(target, str) else f"a {type(target).__name__}"
    return RuleError(
        "dead-end",
        f"{_writer(node)} {how} {shown}, which leads to no node"
        f"{did_you_mean(target, map(str, choices))}. Use one of {_listed(choices)}, or END.",
        node=node,
        key=target if isinstance(target, str) else None,
    )


def undeclared_goto(node: str, target: str, declared: Collection[str]) -> RuleError:
    return RuleError(
        "undeclared-goto",
        f"Node '{node}' goes to '{target}', but declares only {_listed(declared)}. "
        f"Add '{target}' to its Command[Literal[...]] or destinations.",
        node=node,
        key=target,
    )


def double_dispatch(node: str, target: str) -> RuleError:
    return RuleError(
        "double-dispatch",
        f"Node '{node}' routes with Command(goto=...) and also has an edge to '{target}', which "
        f"would run whatever the goto says. Remove that edge, and name '{target}' in the goto "
        "where it should run.",
        node=node,
        key=target,
    )


def unknown_key(node: str, key: object, keys: Collection[str]) -> RuleError:
    return RuleError(
        "unknown-key",
        f"{_writer(node)} writes '{key}', which no schema of the graph has"
        f"{did_you_mean(key, keys)}. Write one of {_listed(keys)}, or add the key to the state.",
        node=node,
        key=str(key),
    )


def wrong_type(node: str, key: str, got: type, wanted: str) -> RuleError:
    return RuleError(
        "wrong-type",
        f"{_writer(node)} writes {got.__name__} to '{key}', which is declared as {wanted}. "
        "Convert the value, or widen the annotation.",
        node=node,
        key=key,
    )


def invalid_state(nodes: Sequence[str], model: str, mismatch: Mismatch) -> RuleError:
    writers = _writer(nodes[0]) if len(nodes) == 1 else f"The step of {_listed(nodes)}"
    return RuleError(
        "wrong-type",
        f"{writers} would leave an invalid {model}: {located(mismatch)}. "
        "Correct the write, or relax the model.",
        node=nodes[0],
        key=str(mismatch[0][0]) if mismatch[0] else None,
    )


def bad_output(schema: str, mismatch: Mismatch, output: Any) -> BadOutputError:
    return BadOutputError(
        f"The run finished without a valid {schema}: {located(mismatch)}. Have every path to "
        "END write it as declared, or change the output schema.",
        key=str(mismatch[0][0]) if mismatch[0] else None,
        output=output,
    )


def router_write(node: str, key: str) -> RuleError:
    return RuleError(
        "router-write",
        f"The router after '{node}' assigns to '{key}', and a router's changes are discarded. "
        "To update and route at once, return Command(update=..., goto=...) from a node.",
        node=node,
        key=key,
    )


def secret_in_state(node: str | None, key: str) -> RuleError:
    source = f"{_writer(node)} puts a secret in '{key}'" if node else f"'{key}' holds a secret"
    return RuleError(
        "secret-in-state",
        f"{source}, which the checkpointer would store. Pass it in runtime context "
        "(context_schema=...), which is never stored.",
        node=node,
        key=key,
    )


def unstorable(node: str | None, key: str, cause: Exception) -> UnstorableError:
    """Not a check either: there is no way to waive it."""
    source = f"{_writer(node)} writes '{key}'" if node else f"At '{key}'"
    error = UnstorableError(f"{source}: {cause}")
    error.node, error.key = node, key
    return error


def nothing_to_resume(thread_id: str, waiting: Sequence[str]) -> RuleError:
    fix = (
        f"It stopped before {_listed(waiting)}; continue it with invoke(None, config)."
        if waiting
        else "Check the thread_id, or pass an input to start a new run."
    )
    return RuleError(
        "nothing-to-resume",
        f"Command(resume=...) reached thread '{thread_id}', which has no open question. {fix}",
    )


def swallowed_interrupt(node: str) -> RuleError:
    return RuleError(
        "swallowed-interrupt",
        f"Node '{node}' caught its own interrupt() and returned, so nobody was asked. Move "
        "the call out of the try block, or add `except GraphInterrupt: raise` to it.",
        node=node,
    )


def concurrent_writes(key: str, nodes: Sequence[str]) -> InvalidUpdateError:
    """Not a check: with no reducer there is no right result to fall back on."""
    writers = f"{_listed(nodes)} {'write it together' if nodes[1:] else 'writes it twice'}"
    return RuleError(
        "parallel-write",
        f"At key '{key}': Can receive only one value per step, but {writers}. Give it a reducer, "
        f"as in `{key}: Annotated[list, operator.add]`, or write separate keys.",
        node=nodes[-1],
        key=key,
    )
