"""DiffCSE."""

import torch
import torch.nn.functional as F
from torch import Tensor

from nlplab.course.exercises.marking import Exercise

_ORIGINAL = torch.tensor([[101, 7, 8, 9, 102], [101, 5, 6, 102, 0]])
_EDITED = torch.tensor([[101, 7, 3, 9, 102], [101, 4, 6, 102, 0]])
_PICKED = torch.tensor([[0, 1, 1, 0, 0], [0, 1, 1, 0, 0]]).bool()
_LOGITS = torch.tensor([[-3.0, 0.5, 1.0, -1.0, -4.0], [-2.0, -0.5, 0.0, -3.0, 2.0]])
_REPLACED = (_ORIGINAL != _EDITED).float()
_MASK = (_ORIGINAL != 0).float()


def _per_token(logits: Tensor, replaced: Tensor) -> Tensor:
    return F.softplus(logits) - replaced * logits


EXERCISES = {
    "9.1": Exercise(
        cases=[(_ORIGINAL, _EDITED, _PICKED)],
        solution=lambda original, edited, picked: original != edited,
        mistakes={
            "The generator can draw the original word again, and that is no replacement.": (
                lambda original, edited, picked: picked
            ),
            "That marks the tokens that were kept. The label is 1 where they differ.": (
                lambda original, edited, picked: original == edited
            ),
        },
    ),
    "9.2": Exercise(
        cases=[(_LOGITS, _REPLACED, _MASK)],
        solution=lambda z, y, mask: (_per_token(z, y) * mask).sum(dim=1) / mask.sum(dim=1),
        mistakes={
            "The padding is being scored.": lambda z, y, mask: _per_token(z, y).mean(dim=1),
            "That is the sum. Divide by the number of real tokens.": (
                lambda z, y, mask: (_per_token(z, y) * mask).sum(dim=1)
            ),
            "The tokens that were kept have a loss too.": (
                lambda z, y, mask: (_per_token(z, y) * y).sum(dim=1) / mask.sum(dim=1)
            ),
        },
    ),
    "9.3": Exercise(
        cases=[(torch.tensor([0.05, 0.2, 0.5]),)],
        solution=lambda q: -q * q.log() - (1 - q) * (1 - q).log(),
        mistakes={
            "The loss is in nats: use the natural logarithm.": (
                lambda q: -q * q.log2() - (1 - q) * (1 - q).log2()
            ),
            "Add the term for the tokens that were kept.": lambda q: -q * q.log(),
        },
    ),
}
