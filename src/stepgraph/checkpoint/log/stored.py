"""A checkpoint as it can be read from the database alone."""

from __future__ import annotations

from datetime import datetime
from typing import Any

from stepgraph.checkpoint.codec import thaw
from stepgraph.checkpoint.log import ids
from stepgraph.checkpoint.log.records import DONE, META, TRAIL, WAITING, Checkpoint
from stepgraph.constants import CHANNEL
from stepgraph.types import Interrupt


class StoredStep:
    """Its `values` are rebuilt only if they are read."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint = checkpoint
        self.id = checkpoint.id
        self.parent_id = ids.checkpoint_id(checkpoint.parent) if checkpoint.parent else None
        self.step = checkpoint.number
        self.source = checkpoint.source
        self.created_at: datetime = ids.time_of(checkpoint.position)
        self.by = tuple(checkpoint.by)
        """The nodes that made it."""
        self.next = tuple(name for _, name in checkpoint.due.named())

    @property
    def values(self) -> dict[str, Any]:
        return {
            name.removeprefix(CHANNEL): thaw(tree, lenient=True)
            for name, tree in self._checkpoint.image.items()
            if not name.startswith((META, WAITING, TRAIL))
        }

    @property
    def metadata(self) -> dict[str, Any]:
        """What its run was given as `config["metadata"]`."""
        meta = self._checkpoint.image.get(META)
        return thaw(meta, lenient=True)[0] if meta else {}

    @property
    def questions(self) -> tuple[Interrupt, ...]:
        """What its unfinished tasks asked. At the head, these are the open questions."""
        checkpoint = self._checkpoint
        outcomes = checkpoint.outcomes()
        return tuple(
            Interrupt(thaw(value, lenient=True), id, response_schema=thaw(schema))
            for task, asked in checkpoint.questions().items()
            if outcomes[task].kind != DONE
            for id, value, schema in asked
        )
