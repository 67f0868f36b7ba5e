"""NumPy's arrays and scalars, as a dtype, a shape and raw bytes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from stepgraph.checkpoint.codec.refusals import Refusal
from stepgraph.checkpoint.codec.tree import ARRAY, ARRAY_SCALAR, Tree

if TYPE_CHECKING:
    from stepgraph.checkpoint.codec.forms import Freeze, Thaw
    from stepgraph.checkpoint.codec.walkers import Freezer, Thawer


def freezer_for(cls: type) -> Freeze | None:
    is_scalar = issubclass(cls, np.generic) and cls.__module__ == "numpy"
    return _freeze_array if cls is np.ndarray or is_scalar else None


def _freeze_array(value: Any, walk: Freezer, depth: int) -> Tree:
    array = np.asarray(value)
    dtype = array.dtype
    if dtype.hasobject or dtype.metadata or not dtype.itemsize or dtype.isbuiltin == 2:
        raise Refusal("its dtype is not plain data of a fixed size. Use .tolist() or .astype().")
    # Two C types may share one description, as long and long long do; the code tells them apart.
    description = dtype.char if dtype.char in "qQ" and dtype.isnative else dtype_to_descr(dtype)
    tag = ARRAY if type(value) is np.ndarray else ARRAY_SCALAR
    return walk.many([tag], (description, array.tobytes(), *array.shape), depth)


def _thaw_array(tree: list[Tree], walk: Thawer) -> Any:
    description, data, *shape = walk.many(tree, 1)
    # frombuffer refuses a dtype that holds objects, and allocates nothing for a false shape.
    array = np.frombuffer(data, descr_to_dtype(description)).reshape(shape).copy()
    return array if tree[0] == ARRAY else array[()]


THAWERS: dict[int, Thaw] = {ARRAY: _thaw_array, ARRAY_SCALAR: _thaw_array}
