"""The classes that stored values may name. Stored bytes can only choose among these."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import is_dataclass
from enum import Enum
from importlib import import_module
from os import urandom
from threading import RLock
from typing import Annotated, Any, ForwardRef, Literal, TypeVar, get_args, get_origin

from typing_extensions import get_type_hints, is_typeddict

from stepgraph.errors import UnknownClassError

ClassT = TypeVar("ClassT", bound=type)

# A built-in class is labelled by its bare name, which stays valid if the class moves.
_HOME = {
    name: module
    for module, names in {
        "builtins": "bool bytes dict float frozenset int list set str tuple",
        "collections": "Counter OrderedDict deque",
        "decimal": "Decimal",
        "ipaddress": "IPv4Address IPv4Interface IPv4Network IPv6Address IPv6Interface IPv6Network",
        "pathlib": "PosixPath PurePosixPath PureWindowsPath WindowsPath",
        "stepgraph.types": "Command Interrupt Overwrite Send TimeoutPolicy",
        "pydantic.types": "Secret SecretBytes SecretStr",
        "pydantic.networks": "AmqpDsn AnyHttpUrl AnyUrl AnyWebsocketUrl ClickHouseDsn CockroachDsn "
        "FileUrl FtpUrl HttpUrl KafkaDsn MariaDBDsn MongoDsn MySQLDsn NatsDsn PostgresDsn "
        "RedisDsn SnowflakeDsn WebsocketUrl",
        "pydantic_core": "MultiHostUrl Url",
        "langchain_core.documents": "Document",
        "langchain_core.messages.base": "TextAccessor",
        "langchain_core.messages": "AIMessage AIMessageChunk BaseMessage BaseMessageChunk "
        "ChatMessage ChatMessageChunk FunctionMessage FunctionMessageChunk HumanMessage "
        "HumanMessageChunk RemoveMessage SystemMessage SystemMessageChunk ToolMessage "
        "ToolMessageChunk",
    }.items()
    for name in names.split()
}
_MAIN = ("__main__", "__mp_main__")

_lock = RLock()
_known: dict[str, dict[type, None]] = {}  # By qualified name, in order of registration.
_allowed_names: set[tuple[str, str]] = set()
_labels: dict[type, str] = {}
_labelled: dict[str, type] = {}
_walked: set[type] = set()


def register(cls: ClassT) -> ClassT:
    """Let stored values of this class be loaded. Usable as a decorator."""
    if not isinstance(cls, type):
        raise TypeError(f"register() takes a class, not a {type(cls).__name__}.")
    with _lock:
        namesakes = _known.setdefault(cls.__qualname__, {})
        namesakes.pop(cls, None)
        namesakes[cls] = None
    return cls


def register_name(module: str, name: str) -> None:
    """Register a class by its name, once the program itself has imported its module."""
    with _lock:
        _allowed_names.add((module, name))


def register_annotation(annotation: Any) -> None:
    """Register every class that a schema or annotation mentions, at any depth."""
    with _lock:
        _walk(annotation, set())


def _walk(annotation: Any, aliases: set[int]) -> None:
    origin = get_origin(annotation)
    if origin is Literal:
        parts = [type(choice) for choice in get_args(annotation)]
    elif origin is Annotated:
        parts = [annotation.__origin__]
    elif origin is not None:
        parts = [origin, *get_args(annotation)]
    elif isinstance(annotation, type):
        parts = _visit(annotation)
    elif id(annotation) in aliases:
        return
    else:  # A type alias, NewType, TypeVar or InitVar, which may refer to itself.
        aliases.add(id(annotation))
        parts = []
        for name in ("__value__", "__supertype__", "__bound__"):
            with suppress(AttributeError, NameError):
                parts.append(getattr(annotation, name))
    for part in parts:
        _walk(part, aliases)


def _visit(cls: type[Any]) -> list[Any]:
    """Register a class if it is one that values are stored as, and list what it mentions."""
    if cls in _walked or not is_nameable(cls) or cls.__module__ in ("enum", "pydantic.main"):
        return []
    _walked.add(register(cls))
    if is_model(cls):
        generic = cls.__pydantic_generic_metadata__
        resolved = [field.annotation for field in cls.__pydantic_fields__.values()]
        rest = _hints(cls) if cls.__private_attributes__ or not cls.__pydantic_complete__ else []
        return [*resolved, *rest, generic["origin"], *generic["args"]]
    return [*_hints(cls), *(a for b in getattr(cls, "__orig_bases__", ()) for a in get_args(b))]


def _hints(cls: type) -> Iterator[Any]:
    """A class's annotations, resolved one by one so that a bad one hides no other."""
    for base in cls.__mro__:
        for hint in getattr(base, "__annotations__", {}).values():
            module = hint.__forward_module__ if isinstance(hint, ForwardRef) else None
            scope = getattr(sys.modules.get(module or base.__module__), "__dict__", {})
            holder = type("Holder", (), {"__annotations__": {"hint": hint}})
            try:
                yield get_type_hints(holder, scope, dict(vars(base)))["hint"]
            except Exception:  # Resolving evaluates the user's text, which may raise anything.
                yield hint


def derives(cls: type, module: str, *names: str) -> bool:
    """Whether `cls` is a subclass of a class in `module`, which is not imported to find out."""
    loaded = sys.modules.get(module)
    return any(getattr(loaded, name, None) in cls.__mro__ for name in names)


def is_model(cls: type) -> bool:
    return derives(cls, "pydantic.main", "BaseModel")


def is_secret(cls: type) -> bool:
    return derives(cls, "pydantic.types", "SecretStr", "SecretBytes", "Secret")


def is_url(cls: type) -> bool:
    return derives(cls, "pydantic.networks", "AnyUrl", "_BaseMultiHostUrl")


def is_named_tuple(cls: type) -> bool:
    return issubclass(cls, tuple) and hasattr(cls, "_fields")


def is_nameable(cls: type) -> bool:
    """Whether `cls` is of a kind that a tree can name."""
    kinds = (is_dataclass, is_typeddict, is_model, is_named_tuple, is_secret, is_url)
    return issubclass(cls, Enum) or any(is_kind(cls) for is_kind in kinds)


def is_built_in(cls: type) -> bool:
    home = _HOME.get(cls.__name__, "")
    return (
        home.partition(".")[0] == cls.__module__.partition(".")[0]
        and getattr(import_module(home), cls.__name__) is cls
    )


def is_built_in_name(name: str) -> bool:
    return name in _HOME


def name_of(cls: type) -> str:
    """What `cls` is called in any process."""
    return cls.__name__ if is_built_in(cls) else f"{cls.__module__}:{cls.__qualname__}"


def label_of(cls: type) -> str:
    """What trees call `cls`: its name, marked if this process has stored a namesake."""
    if label := _labels.get(cls):
        return label
    label = name_of(cls)
    with _lock:
        if cls not in _labels:
            if _labelled.get(label, cls) is not cls:
                label += f"#{urandom(4).hex()}"
            _labelled[label] = register(cls)
            _labels[cls] = label
    return _labels[cls]


def qualified(label: str) -> str:
    """The full label for one that gives only a class's `__name__`, as LangGraph's do."""
    module, name = label.split(":", 1)
    with _lock:
        if _candidates(module, name):
            return label
        _discover()
        nested = [known for known in _known if known.endswith(f".{name}")]
        found = [known for known in nested if _candidates(module, known)]
    return f"{module}:{found[-1]}" if found else label


def find(label: str, fits: Callable[[type[Any]], bool]) -> type[Any]:
    """The class that a label stands for. `fits` tells whether one could hold the stored value."""
    cls = _labelled.get(label)
    if cls is not None and fits(cls):
        return cls
    if label in _HOME:
        return _built_in(label, fits)
    module, qualname = label.partition("#")[0].split(":", 1)
    with _lock:
        candidates = _candidates(module, qualname)
        if not candidates:
            _discover()
            candidates = _candidates(module, qualname)
    for cls in candidates:
        if fits(cls):
            return cls
    name = f"{module}.{qualname}"[:200]
    if candidates:
        raise UnknownClassError(
            f"A stored {name} does not fit that class as it is now defined. Give each new field "
            "a default, and keep the enum members that were stored."
        )
    raise UnknownClassError(
        f"A stored value is a {name}, a class that this process has not been told about. Name it "
        "in the graph's state schema, or pass it to stepgraph.checkpoint.codec.register()."
    )


def _built_in(label: str, fits: Callable[[type[Any]], bool]) -> type[Any]:
    try:
        cls: type = getattr(import_module(_HOME[label]), label)
    except ImportError as error:
        raise UnknownClassError(
            f"A stored {label} needs langchain-core: pip install 'stepgraph[agents]'"
        ) from error
    if not fits(cls):
        raise ValueError("the parts do not fit the class")
    label_of(cls)
    return cls


def _candidates(module: str, qualname: str) -> list[type]:
    """Newest first. A script's classes match those of the one module that it could be."""
    namesakes = list(reversed(_known.get(qualname, {})))
    if exact := [cls for cls in namesakes if cls.__module__ == module]:
        return exact
    moved = [cls for cls in namesakes if module in _MAIN or cls.__module__ in _MAIN]
    return moved if len({cls.__module__ for cls in moved}) == 1 else []


def _discover() -> None:
    """Register what may have been defined since: allowed names, and subclasses in schemas."""
    for module, name in _allowed_names:
        _walk(getattr(sys.modules.get(module), "__dict__", {}).get(name), set())
    searched: set[type] = set()
    while pending := _walked - searched:
        searched |= pending
        for cls in pending:
            subclasses: list[type] = type.__subclasses__(cls)
            for subclass in subclasses:
                _walk(subclass, set())
