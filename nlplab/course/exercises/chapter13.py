"""Long contexts."""

import numpy as np

from nlplab.course.exercises.marking import Exercise
from nlplab.position import ends_minus_middle

_CORRECT = np.array([[1.0, 0, 0, 1, 1], [1, 1, 0, 0, 0], [0, 0, 1, 0, 1]])


def _swapped(gold: int, others: list[int], position: int) -> list[int]:
    items = [gold, *others]
    items[0], items[position] = items[position], items[0]
    return items


EXERCISES = {
    "13.1": Exercise(
        cases=[(32, 15, 5, 64, 1000, 4), (12, 12, 12, 64, 10, 2)],
        solution=lambda layers, heads, kv, d, tokens, size: 2 * layers * kv * d * tokens * size,
        mistakes={
            "Both a key and a value are kept.": (
                lambda layers, heads, kv, d, tokens, size: layers * kv * d * tokens * size
            ),
            "Query heads that share a key–value head share its cache.": (
                lambda layers, heads, kv, d, tokens, size: 2 * layers * heads * d * tokens * size
            ),
        },
    ),
    "13.2": Exercise(
        cases=[(99, [1, 2, 3, 4], position) for position in (0, 2, 4)],
        solution=lambda gold, others, at: [*others[:at], gold, *others[at:]],
        mistakes={
            "A distractor has been overwritten.": (
                lambda gold, others, at: [*others[:at], gold, *others[at + 1 :]]
            ),
            "Swapping changes the order of the distractors too.": _swapped,
        },
    ),
    "13.3": Exercise(
        cases=[(_CORRECT,)],
        solution=ends_minus_middle,
        mistakes={
            "Keep one number for each question: the interval is computed from them.": (
                lambda correct: ends_minus_middle(correct).mean()
            ),
            "The middle should leave the two ends out.": (
                lambda correct: correct[:, [0, -1]].mean(axis=1) - correct.mean(axis=1)
            ),
        },
    ),
}
