"""The course project."""

import numpy as np
import torch.nn.functional as F
from torch import tensor

from nlplab.course.exercises.marking import Exercise

_TRAIN = [("a", "b"), ("c", "d")]
_TEST = [("a", "x"), ("y", "c"), ("z", "b"), ("p", "q"), ("c", "d")]

EXERCISES = {
    "15.1": Exercise(
        cases=[(_TRAIN, _TEST)],
        solution=lambda train, test: np.mean([np.isin(pair, train).any() for pair in test]),
        mistakes={
            "One shared sentence is enough. The whole pair need not repeat.": (
                lambda train, test: np.mean([pair in train for pair in test])
            ),
            "A sentence can be first in one pair and second in another.": (
                lambda train, test: (np.array(test)[:, None] == train).any(axis=(1, 2)).mean()
            ),
        },
    ),
    "15.2": Exercise(
        cases=[(40.0, 5.0), (25.0, 3.0)],
        solution=lambda spread, margin: np.ceil((1.96 * spread / margin) ** 2),
        mistakes={
            "The interval narrows with the square root of n, so square the ratio.": (
                lambda spread, margin: np.ceil(1.96 * spread / margin)
            ),
            "A 95% interval is 1.96 standard errors on each side, not one.": (
                lambda spread, margin: np.ceil((spread / margin) ** 2)
            ),
        },
    ),
    "15.3": Exercise(
        cases=[(tensor([-1.0, 0.5, 4.0]), 0.1)],
        solution=lambda m, e: -(1 - e) * F.logsigmoid(m) - e * F.logsigmoid(-m),
        mistakes={
            "Add the term for a label that is the wrong way round.": (
                lambda m, e: -(1 - e) * F.logsigmoid(m)
            ),
            "The two weights are swapped.": (
                lambda m, e: -e * F.logsigmoid(m) - (1 - e) * F.logsigmoid(-m)
            ),
        },
    ),
}
