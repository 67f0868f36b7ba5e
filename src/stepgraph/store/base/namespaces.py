"""Which namespaces are allowed, and which ones a listing returns."""

from __future__ import annotations

from collections.abc import Iterable

from stepgraph.store.base.ops import ListNamespacesOp, MatchCondition, Op, PutOp, SearchOp

Namespace = tuple[str, ...]


class InvalidNamespaceError(ValueError):
    """A namespace is not a tuple of labels that a store can hold."""


def validate_op_namespace(op: Op) -> None:
    """Raise `InvalidNamespaceError` unless every namespace in `op` is well formed."""
    if isinstance(op, ListNamespacesOp):
        for condition in op.match_conditions or ():
            check_labels(condition.path)
    else:
        check_labels(op.namespace_prefix if isinstance(op, SearchOp) else op.namespace)
    if isinstance(op, PutOp) and op.value is not None and not op.namespace:
        raise InvalidNamespaceError("Namespace cannot be empty.")


def check_labels(namespace: Namespace) -> Namespace:
    """The namespace as a tuple, if all of its labels are allowed."""
    if type(namespace) is not tuple:
        if not isinstance(namespace, tuple | list):
            raise InvalidNamespaceError(
                f"A namespace must be a tuple of strings, but got {type(namespace).__name__}. "
                "A single label needs its comma: ('memories',)."
            )
        namespace = tuple(namespace)
    for label in namespace:
        if not isinstance(label, str):
            raise InvalidNamespaceError(
                f"Namespace labels must be strings, but got {type(label).__name__}."
            )
        if not label:
            raise InvalidNamespaceError("Namespace labels cannot be empty strings.")
        if "." in label:
            raise InvalidNamespaceError(
                f"Namespace labels cannot contain periods ('.'), and label "
                f"{namespace.index(label)} does. Replace them, or move that text to the key."
            )
    return namespace


def select(namespaces: Iterable[Namespace], op: ListNamespacesOp) -> list[Namespace]:
    """The page of `namespaces` that `op` asks for."""
    for condition in op.match_conditions or ():
        namespaces = [namespace for namespace in namespaces if _fits(namespace, condition)]
    if op.max_depth is not None:
        namespaces = {namespace[: op.max_depth] for namespace in namespaces}
    return sorted(namespaces)[op.offset : op.offset + op.limit]


def _fits(namespace: Namespace, condition: MatchCondition) -> bool:
    spare = len(namespace) - len(condition.path)
    labels = namespace[spare:] if condition.match_type == "suffix" else namespace
    return spare >= 0 and all(
        wanted in ("*", label) for wanted, label in zip(condition.path, labels, strict=False)
    )
