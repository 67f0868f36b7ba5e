"""What to serve: `langgraph.json`, read strictly."""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import msgspec
from dotenv import dotenv_values
from msgspec import Meta, Struct, field

from stepgraph.loading import LoadError
from stepgraph.rules import did_you_mean
from stepgraph.server.refusals import logger

Count = Annotated[int, Meta(ge=1)]
Seconds = Annotated[float, Meta(ge=0)]
Minutes = Annotated[float, Meta(gt=0, le=10**8)]

_IMAGE_KEYS = {
    "api_version", "base_image", "dockerfile_lines", "image_distro", "keep_pkg_tools",
    "node_version", "pip_config_file", "pip_installer", "python_version", "source",
}  # fmt: skip
_OPTION_VARIABLES = {"STEPGRAPH_DB": "--db", "STEPGRAPH_TEMPORAL": "--temporal"}


class Limits(Struct):
    body_bytes: Count = 10 * 2**20
    running: Count = 1024
    queued: Count = 10_000
    queued_per_thread: Count = 100
    steps: Count = 100_000
    """The highest `recursion_limit` that a client may ask for."""
    after_seconds: Seconds = 366 * 86400
    attempts: Count = 5
    stream_buffer_bytes: Count = 4 * 2**20
    slow_reader_seconds: Seconds = 15
    drain_seconds: Seconds = 20
    stateless_result_seconds: Count = 600
    takeover_seconds: Count = 3
    """How long a worker may be silent before its runs go to another."""


class GraphEntry(Struct):
    path: str
    description: str | None = None
    stream_nodes: list[str] | None = None
    """The nodes whose models' tokens clients may see."""
    examples: list[dict[str, Any]] = field(default_factory=list)
    """Inputs that the inspector offers."""


class AuthEntry(Struct):
    path: str
    openapi: dict[str, Any] = field(default_factory=dict)
    disable_studio_auth: bool = True
    """Either way, no header gets a request past authentication."""


class Index(Struct):
    embed: str
    dims: Count
    fields: list[str] | None = None


class ItemTtl(Struct):
    default_ttl: Minutes | None = None
    refresh_on_read: bool = True
    sweep_interval_minutes: float | None = None


class StoreEntry(Struct):
    index: Index | None = None
    ttl: ItemTtl | None = None


class ThreadTtl(Struct):
    default_ttl: Minutes
    strategy: Literal["delete"] = "delete"
    sweep_interval_minutes: float | None = None
    """Sweeps come every second, so any interval is met."""


class CheckpointerEntry(Struct):
    ttl: ThreadTtl | None = None


class Cors(Struct):
    allow_origins: list[str] = field(default_factory=list)
    allow_origin_regex: str | None = None
    allow_methods: list[str] = field(default_factory=lambda: ["*"])
    allow_headers: list[str] = field(default_factory=lambda: ["*"])
    allow_credentials: bool = False
    expose_headers: list[str] = field(default_factory=list)
    max_age: int = 600


class Http(Struct):
    cors: Cors | None = None
    allowed_hosts: list[str] = field(default_factory=list)


class InspectorEntry(Struct):
    users: list[str] = field(default_factory=list)
    """Identities that it offers to run as."""


class Config(Struct):
    graphs: Annotated[dict[str, str | GraphEntry], Meta(min_length=1)]
    dependencies: list[str] = field(default_factory=list)
    env: str | dict[str, str] | None = None
    auth: AuthEntry | None = None
    context: str | None = None
    store_assistant_context: bool = False
    store: StoreEntry = field(default_factory=StoreEntry)
    checkpointer: CheckpointerEntry = field(default_factory=CheckpointerEntry)
    http: Http = field(default_factory=Http)
    limits: Limits = field(default_factory=Limits)
    inspector: InspectorEntry = field(default_factory=InspectorEntry)


class Project:
    """A config, and the folder that its paths start from."""

    def __init__(self, config: Config, folder: Path) -> None:
        self.config = config
        self.folder = folder.resolve()

    @classmethod
    def of_target(cls, target: str) -> Project:
        """One graph, named after its variable or else its file."""
        source, _, name = target.partition(":")
        return cls(Config(graphs={name or Path(source).stem: target}), Path.cwd())

    @classmethod
    def read(cls, path: Path) -> Project:
        try:
            given = json.loads(path.read_bytes(), object_pairs_hook=_without_repeats)
            return cls(msgspec.convert(_supported(given, path), Config), path.parent)
        except FileNotFoundError:
            raise LoadError(
                f"There is no {path}. Name a graph, as in `stepgraph serve app.py:graph`, or a "
                "config file with --config."
            ) from None
        except json.JSONDecodeError as error:
            rule = "which has no comments or trailing commas"
            raise LoadError(f"{path} is not JSON, {rule}: {error}") from None
        except UnicodeDecodeError:
            raise LoadError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
        except (OSError, ValueError) as error:
            raise LoadError(f"{path}: {error}") from None

    def locate(self, target: str) -> str:
        """`FILE:NAME` with its file found from the project's folder. A module stays as it is."""
        source = target.rpartition(":")[0] or target
        is_file = source.endswith(".py") or "/" in source
        return str(self.folder / target) if is_file else target

    def default_database(self) -> str:
        """A file in a folder that only this user can open, and that git ignores."""
        folder = self.folder / ".stepgraph"
        try:
            folder.mkdir(mode=0o700, exist_ok=True)
            (folder / ".gitignore").write_text("*\n")
        except OSError as error:
            raise LoadError(f"Cannot write to {folder}: {error.strerror}. Pass --db.") from None
        return str(folder / "server.db")

    def prepare_process(self) -> None:
        """Set the environment and the import path that the project's code expects."""
        env = self.config.env
        if isinstance(env, str):
            if not (file := self.folder / env).is_file():
                logger.warning("The env file %s does not exist.", file)
            try:
                values = dotenv_values(file, encoding="utf-8-sig")
            except (OSError, UnicodeError) as error:
                raise LoadError(f"Cannot read {file} as UTF-8 text: {error}.") from None
            env = {name: value for name, value in values.items() if value is not None}
        for name, value in (env or {}).items():
            _set_default(name, value)
        sys.path.append(str(self.folder))
        for dependency in reversed(self.config.dependencies):
            root = (self.folder / dependency).resolve()
            sys.path[:0] = [str(folder) for folder in (root, root / "src") if folder.is_dir()]


def _set_default(name: str, value: str) -> None:
    if name in _OPTION_VARIABLES and name not in os.environ:
        logger.warning(
            "%s in `env` is not used, since options are read before the config. Set it in the "
            "shell, or pass %s.",
            name,
            _OPTION_VARIABLES[name],
        )
    try:
        os.environ.setdefault(name, value)
    except UnicodeError:
        raise LoadError(
            f"The value of {name} in `env` does not fit this locale's encoding. Set PYTHONUTF8=1."
        ) from None
    except (OSError, ValueError) as error:
        hint = " Save the env file as UTF-8, not UTF-16." if "\0" in name + value else ""
        raise LoadError(f"Cannot set {name!r} from `env`: {error}.{hint}") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the key '{key}' appears twice.")
        found[key] = value
    return found


def _supported(given: Any, path: Path) -> Any:
    if not isinstance(given, dict):
        return given
    if unused := sorted(_IMAGE_KEYS & given.keys()):
        logger.warning("%s: not used, since no image is built: %s.", path, ", ".join(unused))
    given = {key: value for key, value in given.items() if key not in {"$schema", *_IMAGE_KEYS}}
    if unknown := _unknown_keys(given, Config, ""):
        raise ValueError(f"stepgraph does not support {', '.join(unknown)}.")
    return given


def _unknown_keys(given: Any, shape: Any, prefix: str) -> list[str]:
    if not isinstance(given, dict):
        return []
    if shape is Config and isinstance(graphs := given.get("graphs"), dict):
        unknown = [
            k for n, g in graphs.items() for k in _unknown_keys(g, GraphEntry, f"graphs.{n}.")
        ]
    else:
        unknown = []
    fields = {each.name: each.type for each in msgspec.structs.fields(shape)}
    for key, value in given.items():
        if key not in fields:
            unknown.append(f"'{prefix}{key}'{did_you_mean(key, fields)}")
            continue
        for member in (fields[key], *get_args(fields[key])):
            if isinstance(member, type) and issubclass(member, Struct):
                unknown += _unknown_keys(value, member, f"{prefix}{key}.")
    return unknown
