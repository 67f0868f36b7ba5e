"""Names that packages annotate with, subclass or filter on, and that never do any work here."""

from typing import Any, Generic, TypeAlias, TypedDict, TypeVar

T = TypeVar("T")

__version__ = "1.3.6"
"""The release of LangGraph whose API the alias offers."""


class DeprecatedKwargs(TypedDict): ...


class LangGraphDeprecationWarning(DeprecationWarning): ...


class LangGraphDeprecatedSinceV05(LangGraphDeprecationWarning): ...


class LangGraphDeprecatedSinceV10(LangGraphDeprecationWarning): ...


class LangGraphDeprecatedSinceV11(LangGraphDeprecationWarning): ...


class LangGraphDeprecatedSinceV13(LangGraphDeprecationWarning): ...


class _OfStreamV3:
    """langchain subclasses these on import, but only that stream makes an instance."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise NotImplementedError(
            f'{type(self).__name__} belongs to the version="v3" stream, which stepgraph does not '
            "support. Use stream() or astream_events()."
        )


class StreamTransformer(_OfStreamV3): ...


class ToolCallTransformer(StreamTransformer): ...


class _TasksLifecycleBase(StreamTransformer): ...


class SubgraphRunStream(_OfStreamV3): ...


class AsyncSubgraphRunStream(_OfStreamV3): ...


class StreamChannel(_OfStreamV3, Generic[T]): ...


SubgraphStatus: TypeAlias = str
