"""The Runnable interface, for classes that must not import langchain-core to have it."""

from __future__ import annotations

from abc import ABC
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from stepgraph._current import CURRENT_TASK
from stepgraph.engine import configs, hooks

if TYPE_CHECKING:
    from pydantic import BaseModel

    from stepgraph.engine.spec import GraphSpec

Config = Mapping[str, Any] | None

_METHODS = (
    "__or__", "__ror__", "abatch_as_completed", "as_tool", "assign", "astream_events",
    "astream_log", "atransform", "batch_as_completed", "bind", "config_schema",
    "get_config_jsonschema", "get_prompts", "map", "pick", "pipe", "stream_events", "transform",
    "with_alisteners", "with_fallbacks", "with_listeners", "with_retry", "with_types",
)  # fmt: skip


class AwaitingRunnable(ABC):  # noqa: B024
    """Holds the place of `Runnable` until that is imported. Calling a method imports it."""


def _importing(name: str) -> Callable[..., Any]:
    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            from langchain_core.runnables.base import Runnable
        except ModuleNotFoundError as error:
            raise ModuleNotFoundError(
                f"{name} needs langchain-core: pip install 'stepgraph[agents]'", name=error.name
            ) from error
        return getattr(Runnable, name)(self, *args, **kwargs)

    return method


for _name in _METHODS:
    setattr(AwaitingRunnable, _name, _importing(_name))

if TYPE_CHECKING:
    from langchain_core.runnables import Runnable

    class LateRunnable(Runnable[Any, Any]): ...

else:

    class LateRunnable(AwaitingRunnable):
        """A real subclass of `Runnable` from the moment that langchain-core is imported."""


class GraphRunnable(LateRunnable):
    """What a compiled graph knows better than `Runnable` does."""

    builder: GraphSpec
    config: dict[str, Any] | None

    @property
    def InputType(self) -> Any:
        return self.builder.input_schema

    @property
    def OutputType(self) -> Any:
        return self.builder.output_schema

    @property
    def input_schema(self) -> type[BaseModel]:
        return self.get_input_schema()

    @property
    def output_schema(self) -> type[BaseModel]:
        return self.get_output_schema()

    def get_input_schema(self, config: Config = None) -> type[BaseModel]:
        return _model(self.InputType, self.get_name("Input"))

    def get_output_schema(self, config: Config = None) -> type[BaseModel]:
        return _model(self.OutputType, self.get_name("Output"))

    if not TYPE_CHECKING:  # the signatures are Runnable's

        def astream_events(self, input, config=None, **options):
            return super().astream_events(input, self._limited(config), **options)

        def astream_log(self, input, config=None, **options):
            return super().astream_log(input, self._limited(config), **options)

        def batch_as_completed(self, inputs, config=None, **options):
            return super().batch_as_completed(inputs, self._limited(config), **options)

        def abatch_as_completed(self, inputs, config=None, **options):
            return super().abatch_as_completed(inputs, self._limited(config), **options)

    def _limited(self, config: Any) -> Any:
        """State the graph's recursion limit, or langchain-core would fill in its own, of 25."""
        if isinstance(config, list | tuple):
            return list(map(self._limited, config))
        around, caller = hooks.active.ambient_config(), CURRENT_TASK.get()
        sources = config, self.config, around, caller and caller.run.config
        limits = (source.get("recursion_limit") for source in sources if source)
        limit = next((one for one in limits if one is not None), configs.RECURSION_LIMIT)
        return {**(config or {}), "recursion_limit": limit}


def _model(schema: Any, title: str) -> type[BaseModel]:
    from stepgraph.schema.json import model_of

    return model_of(schema, title, as_input=True)
