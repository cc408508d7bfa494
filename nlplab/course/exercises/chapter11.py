"""Dense passage retrieval."""

import math
from functools import partial

import torch
from torch import Tensor

from nlplab.course.exercises.marking import Exercise
from nlplab.losses import dpr_loss

_QUESTIONS = torch.tensor([[2.0, 0.0], [0.5, 1.0]])
_POSITIVES = torch.tensor([[1.0, 0.2], [0.0, 1.5]])
_NEGATIVES = torch.tensor([[0.8, -1.0], [0.4, 0.9]])


def _term(
    f: int, length: int, average: int, n: int, N: int, one: int = 1, b: float = 0.75
) -> float:
    idf = math.log(one + (N - n + 0.5) / (n + 0.5))
    return idf * f / (f + 1.5 * (1 - b + b * length / average))


def _own_negative(q: Tensor, p: Tensor, n: Tensor) -> Tensor:
    scores = torch.cat([q @ p.T, (q * n).sum(dim=1, keepdim=True)], dim=1)
    return -scores.log_softmax(dim=1).diagonal()


def _gain(grades: list[int]) -> float:
    return sum(grade / math.log2(i + 2) for i, grade in enumerate(grades))


EXERCISES = {
    "11.1": Exercise(
        cases=[(2, 50, 100, 3, 1000), (1, 120, 100, 700, 1000)],
        solution=_term,
        mistakes={
            "A common term is scoring below zero: add 1 inside the logarithm.": partial(
                _term, one=0
            ),
            "The passage's length is missing.": partial(_term, b=0),
            "Some books multiply by k1 + 1, which changes no rank. Our formula does not.": (
                lambda *case: 2.5 * _term(*case)
            ),
        },
    ),
    "11.2": Exercise(
        cases=[(_QUESTIONS, _POSITIVES, _NEGATIVES)],
        solution=lambda q, p, n: dpr_loss(q, torch.cat([p, n])),
        mistakes={
            "The hard negatives are missing.": lambda q, p, n: dpr_loss(q, p),
            "Each question should face the others' hard negatives too.": _own_negative,
        },
    ),
    "11.3": Exercise(
        cases=[([0, 2, 1, 0, 3], 3), ([1, 0, 0], 2)],
        solution=lambda g, k: _gain(g[:k]) / _gain(sorted(g, reverse=True)[:k]),
        mistakes={
            "That is DCG. Divide by that of the best order.": lambda g, k: _gain(g[:k]),
            "The best order draws on all the passages, not only the top k.": (
                lambda g, k: _gain(g[:k]) / _gain(sorted(g[:k], reverse=True))
            ),
        },
    ),
}
