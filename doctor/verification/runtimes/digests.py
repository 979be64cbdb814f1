"""A digest is a few hundred values of a tensor, by which it is recognised in another model."""

from __future__ import annotations

import numpy as np

from zoodoctor.workers.arrays import Array, Arrays

_KEPT = 512


def digest_tensors(tensors: Arrays) -> Arrays:
    return {
        name: _digest(np.asarray(values)) for name, values in tensors.items() if np.asarray(values).dtype.kind in "fiub"
    }


def _digest(values: Array) -> Array:
    """Return one row for the tensor as it lies and one with its channels moved last. Each starts with its size."""
    places = np.random.default_rng(0).integers(0, max(1, values.size), _KEPT) if values.size > _KEPT else slice(None)
    forms = (values, np.moveaxis(values, 1, -1) if values.ndim > 2 else values)
    return np.array([np.concatenate([[values.size], form.flat[places]]) for form in forms], np.float64)
