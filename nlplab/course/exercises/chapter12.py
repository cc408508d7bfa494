"""Retrieval-augmented generation."""

import numpy as np
import torch

from nlplab.course.exercises.marking import Exercise

_RETRIEVED = np.array([1, 1, 1, 1, 1, 1, 0, 0, 0, 1], dtype=bool)
_RIGHT = np.array([1, 1, 1, 0, 0, 0, 0, 0, 1, 1], dtype=bool)

EXERCISES = {
    "12.1": Exercise(
        cases=[(10, 4, 1), (11, 4, 1), (2, 5, 3)],
        solution=lambda n, size, overlap: list(range(0, max(1, n - overlap), size - overlap)),
        mistakes={
            "These chunks do not overlap.": lambda n, size, overlap: list(range(0, n, size)),
            "A last chunk that only repeats the one before should be left out.": (
                lambda n, size, overlap: list(range(0, n, size - overlap))
            ),
            "A document that is shorter than the overlap still needs its one chunk.": (
                lambda n, size, overlap: list(range(0, n - overlap, size - overlap))
            ),
        },
    ),
    "12.2": Exercise(
        cases=[(_RETRIEVED, _RIGHT)],
        solution=lambda found, right: ((~found & ~right).mean(), (found & ~right).mean()),
        mistakes={
            "A question that was answered rightly from memory is no error.": (
                lambda found, right: ((~found).mean(), (found & ~right).mean())
            ),
            "Divide by all the questions, not only those whose answer was retrieved.": (
                lambda found, right: ((~found & ~right).mean(), (~right[found]).mean())
            ),
        },
    ),
    "12.3": Exercise(
        cases=[(torch.tensor([3.0, 2.0, 0.5]), torch.tensor([-4.0, -0.5, -2.0]))],
        solution=lambda s, log_p: (s.log_softmax(dim=0) + log_p).logsumexp(dim=0),
        mistakes={
            "Average the probabilities, not their logarithms.": (
                lambda s, log_p: (s.softmax(dim=0) * log_p).sum()
            ),
            "The scores are not yet log-probabilities.": lambda s, log_p: (s + log_p).logsumexp(0),
        },
    ),
}
