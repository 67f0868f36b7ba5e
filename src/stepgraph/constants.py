"""Reserved names."""

from typing import Final

START: Final = "__start__"
"""The virtual node that receives the input."""

END: Final = "__end__"
"""The virtual node at which a branch stops."""

INTERRUPT: Final = "__interrupt__"
"""The key under which a paused run reports its open questions."""

ROOT: Final = "__root__"
"""The only key of a state whose schema has no fields, such as `list[str]`."""

PREVIOUS: Final = "__previous__"
"""The key in which an `@entrypoint` keeps what it saved for its next call."""

CHANNEL: Final = "__channel__:"
"""Prefixes the entry in which a channel keeps its own checkpoint, beside its value."""

CONF: Final = "configurable"

TAG_NOSTREAM: Final = "nostream"
"""Keeps a chat model's tokens out of the `messages` stream."""

TAG_HIDDEN: Final = "langsmith:hidden"
"""Keeps a run out of traces and streams."""
