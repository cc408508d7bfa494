"""Holding rows out for a test, so that nothing in them was seen in training."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from nlplab.data.rows import Rows, column


def split(rows: Rows, by: str | Sequence[str], test: float = 0.2, seed: int = 0) -> tuple[Any, Any]:
    """Training and test rows, with no value of the columns `by` on both sides.

    Letter case and spacing do not count. Rows that share a value stay together, so the test's
    share is `test` or a little less.
    """
    if not 0 < test < 1:
        raise ValueError(f"test is a share of the rows, between 0 and 1, but is {test}.")
    names, n = [by] if isinstance(by, str) else list(by), len(rows)
    values = [" ".join(str(v).casefold().split()) for name in names for v in column(rows, name)]
    holders = np.tile(np.arange(n), len(names))
    holder_of = dict(zip(values, holders, strict=True))
    links = coo_array((np.ones(len(values)), (holders, [holder_of[v] for v in values])), (n, n))
    count, groups = connected_components(links, directed=False)
    sizes, held_out, room = np.bincount(groups), np.zeros(count, bool), min(round(test * n), n - 1)
    for group in np.random.default_rng(seed).permutation(count):
        if sizes[group] <= room:
            held_out[group], room = True, room - int(sizes[group])
    if not held_out.any():
        raise ValueError(
            f"Rows that share a value of {', '.join(names)} form groups of {sizes.min()} or more, "
            f"and none fits in a test of {test:.0%}. Raise test, or split by something else."
        )
    sides = [np.flatnonzero(held_out[groups] == side).tolist() for side in (False, True)]
    train, held = (
        rows.select(s) if hasattr(rows, "select") else [rows[i] for i in s] for s in sides
    )
    return train, held
