"""Telling from its bytecode that a function returns at once.

A sync function must not block an event loop, so it is sent to a thread, which costs fifty times
what a typical router does. One that has no loop and calls nothing but a few builtins can stay.
Whatever is not recognised counts as able to block.
"""

from __future__ import annotations

import builtins
import dis
from itertools import pairwise
from types import FunctionType
from typing import Any

from stepgraph.types import Command, Overwrite, Send

_QUICK = (len, int, float, bool, str, abs, isinstance, Command, Send, Overwrite)
_CALLS = ("CALL", "CALL_KW", "CALL_FUNCTION_EX")
_MAY_WAIT = (
    "JUMP_BACKWARD", "POP_JUMP_BACKWARD", "FOR_ITER", "GET_ITER", "GET_AWAITABLE", "GET_AITER",
    "BEFORE_", "LOAD_SPECIAL", "IMPORT_", "MAKE_FUNCTION", "LIST_EXTEND", "UNPACK_",
)  # fmt: skip


def is_instant(function: Any) -> bool:
    if type(function) is not FunctionType:
        return False
    if hasattr(function, "is_instant"):  # one of our own, which vouches for itself
        return True
    code = function.__code__
    steps = list(dis.get_instructions(code))
    if any(step.opname.startswith(_MAY_WAIT) for step in steps):
        return False
    # Each call must be accounted for by a quick callee: a builtin, or the state's `get`.
    state = code.co_varnames[:1]
    callees = 0
    for before, step in pairwise(steps):
        if step.opname in ("LOAD_METHOD", "LOAD_ATTR") and step.argval == "get":
            callees += before.opname.startswith("LOAD_FAST") and (before.argval,) == state
        elif step.opname == "LOAD_GLOBAL" and (step.arg or 0) & 1:  # loaded in order to be called
            found = function.__globals__.get(step.argval, vars(builtins).get(step.argval))
            if not any(found is quick for quick in _QUICK):
                return False
            callees += 1
    return callees == sum(step.opname in _CALLS for step in steps)
