"""Who is calling, and what they may reach, by the handlers of a `langgraph_sdk.Auth`."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import Request

from stepgraph.loading import LoadError
from stepgraph.server.calling import called
from stepgraph.server.records import EVERYTHING, Scope, StoredUser
from stepgraph.server.refusals import Refusal, logged

_CREDENTIALS: dict[str, Callable[[Request], Any]] = {
    "request": lambda request: request,
    "scope": lambda request: request.scope,
    "path": lambda request: request.scope["path"],
    "method": lambda request: request.method,
    "path_params": lambda request: request.path_params,
    "query_params": lambda request: dict(request.query_params),
    "headers": lambda request: dict(request.headers.raw),
    "authorization": lambda request: request.headers.get("authorization"),
}


class User(Mapping[str, Any]):
    """What `@auth.authenticate` returned. Its fields are both items and attributes."""

    identity: str
    display_name: str
    permissions: Sequence[str]

    def __init__(self, fields: Mapping[str, Any], withheld: Sequence[str] = ()) -> None:
        identity = fields.get("identity")
        if not isinstance(identity, str) or not identity:
            raise TypeError("The authenticate handler must return a user with an identity string.")
        self._fields = {"display_name": identity, "permissions": [], "is_authenticated": True}
        self._fields.update(fields)
        self._withheld = withheld

    @classmethod
    def of(cls, given: Any) -> User:
        if isinstance(given, str):
            return cls({"identity": given})
        if isinstance(given, Mapping):
            return cls(given)
        own = [name for name in getattr(given, "__dict__", ()) if not name.startswith("_")]
        names = ("identity", "display_name", "permissions", "is_authenticated", *own)
        slots = [name for name in getattr(given, "__dataclass_fields__", ()) if name not in own]
        return cls({n: getattr(given, n) for n in (*names, *slots) if hasattr(given, n)})

    def stored(self) -> StoredUser:
        """The fields that are plain data. A `SecretStr` or a client never reaches the database."""
        kept = StoredUser({}, list(self._withheld))
        for name, value in self._fields.items():
            try:
                kept.fields[name] = msgspec.to_builtins(value, str_keys=True)
            except TypeError:
                kept.withheld.append(name)
        return kept

    def __getitem__(self, name: str) -> Any:
        if name in self._withheld:
            # Not a KeyError, which `get` would turn into a default.
            raise RuntimeError(
                f"The user's '{name}' was not stored, so only the request's process ever had "
                "it. Look it up from the user's identity in the context function."
            )
        return self._fields[name]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or (name not in self._fields and name not in self._withheld):
            raise AttributeError(f"The user has no '{name}'.")
        return self[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)

    def __repr__(self) -> str:
        return f"User({self.identity!r})"


def restored(stored: StoredUser | None) -> User | None:
    return User(stored.fields, stored.withheld) if stored else None


class Caller(NamedTuple):
    user: User | None = None
    operator: bool = False
    """The operator reaches every record and sees past the boundary, acting as `user` if given."""

    @property
    def identity(self) -> str | None:
        return self.user.identity if self.user else None


class Access:
    """Lets anyone reach anything: the rule when no auth is configured."""

    enforced = False

    async def identify(self, request: Request) -> Caller:
        return Caller()

    async def scope(self, caller: Caller, resource: str, action: str, value: Any) -> Scope:
        """What `caller` may reach in this action. A handler may also edit `value`."""
        return EVERYTHING


class HandledAccess(Access):
    enforced = True

    def __init__(self, auth: Any, target: str) -> None:
        from langgraph_sdk import Auth

        if not isinstance(auth, Auth):
            raise LoadError(f"{target} is a {type(auth).__name__}, not a langgraph_sdk.Auth.")
        if auth._authenticate_handler is None:
            raise LoadError(f"{target} has no @auth.authenticate handler.")
        self._authenticate = auth._authenticate_handler
        self._wanted = list(inspect.signature(self._authenticate).parameters)
        if unknown := [name for name in self._wanted if name not in _CREDENTIALS]:
            raise LoadError(
                f"The authenticate handler of {target} takes '{unknown[0]}'. It may take: "
                f"{', '.join(_CREDENTIALS)}."
            )
        self._handlers: dict[Any, Any] = {**auth._handlers, ("*", "*"): auth._global_handlers}
        self._context: Any = Auth.types.AuthContext
        self._denials = (Auth.exceptions.HTTPException, HTTPException)

    async def identify(self, request: Request) -> Caller:
        arguments = {name: _CREDENTIALS[name](request) for name in self._wanted}
        try:
            user = User.of(await called(self._authenticate, arguments))
        except self._denials as denial:
            raise _refusal(denial) from None
        except AssertionError:
            raise Refusal(401, "Unauthorized") from None
        except Exception as error:
            raise Refusal(401, f"Unauthorized. Error id {logged('Sign-in', error)}.") from None
        if not user.is_authenticated:
            raise Refusal(401, "Unauthorized")
        return Caller(user)

    async def scope(self, caller: Caller, resource: str, action: str, value: Any) -> Scope:
        if caller.operator:
            return EVERYTHING
        if caller.user is None:
            raise Refusal(401, "Unauthorized")
        choices = ((resource, action), (resource, "*"), ("*", action), ("*", "*"))
        handlers = next(filter(None, map(self._handlers.get, choices)), None)
        if handlers is None:
            return Scope(owner=caller.user.identity)
        ctx = self._context(caller.user.permissions, caller.user, resource, action)
        try:
            verdict = await handlers[-1](ctx=ctx, value=value)
        except self._denials as denial:
            raise _refusal(denial) from None
        except AssertionError:
            verdict = False
        if verdict is False:
            raise Refusal(403, "Forbidden")
        if verdict is None or verdict is True:
            return EVERYTHING
        return Scope(metadata={key: _pattern(test) for key, test in verdict.items()})


def _refusal(denial: Any) -> Refusal:
    return Refusal(denial.status_code, denial.detail, denial.headers)


def _pattern(test: Any) -> Any:
    """A handler's test of one key, as JSON that the metadata must contain."""
    if isinstance(test, Mapping):
        if test.keys() == {"$contains"}:
            wanted = test["$contains"]
            return msgspec.to_builtins(wanted if isinstance(wanted, list) else [wanted])
        if test.keys() != {"$eq"}:
            raise TypeError("An auth handler's filter may use one of $eq and $contains for a key.")
        test = test["$eq"]
    if isinstance(test, Mapping | list):
        raise TypeError("An auth handler's filter must compare with a string, number or boolean.")
    return msgspec.to_builtins(test)
