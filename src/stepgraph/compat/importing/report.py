"""What an import did, and what it could not do."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from enum import Enum


class NotCarried(Exception):
    """A thread or item cannot be imported faithfully. The message says why, and what to do."""


class Outcome(Enum):
    COPIED = "copied"
    UNCHANGED = "already there"
    MOVED_ON = "changed here since, and left alone"
    EXPIRED = "expired"


@dataclass
class Tally:
    """For threads, or for store items."""

    outcomes: Counter[Outcome] = field(default_factory=Counter)
    not_carried: dict[str, str] = field(default_factory=dict)
    """The reason for each, by name."""


@dataclass
class Report:
    threads: Tally = field(default_factory=Tally)
    items: Tally = field(default_factory=Tally)
    checkpoints: int = 0
    """How many were copied."""
    dropped_labels: set[str] = field(default_factory=set)
    classes: set[str] = field(default_factory=set)
    """The users' classes whose objects were copied."""
    remarks: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """Ways in which the history of a copied thread differs, each with the threads concerned."""

    @property
    def complete(self) -> bool:
        return not (self.threads.not_carried or self.items.not_carried)
