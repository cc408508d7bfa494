"""The causes of positional bias."""

import torch
from torch import Tensor

from nlplab.course.exercises.marking import Exercise
from nlplab.position import rollout

_LAYERS = torch.tensor(
    [[[1, 0, 0], [0.3, 0.7, 0], [0.2, 0.5, 0.3]], [[1, 0, 0], [0.9, 0.1, 0], [0.1, 0.1, 0.8]]]
)


def _turn(x: Tensor, angle: float) -> Tensor:
    turned = torch.view_as_complex(x) * torch.exp(torch.tensor(1j * angle))
    return torch.view_as_real(turned)


EXERCISES = {
    "14.1": Exercise(
        cases=[(torch.tensor([0.45, 0.1, 0.45]), torch.tensor([2.0, 1.0, 4.0]), 0.7)],
        solution=lambda prior, d2, noise: (prior.log() - d2 / (2 * noise**2)).softmax(dim=0),
        mistakes={
            "The prior is missing.": lambda prior, d2, noise: (-d2 / (2 * noise**2)).softmax(dim=0),
            "Normalise, so that the probabilities add up to 1.": (
                lambda prior, d2, noise: prior * (-d2 / (2 * noise**2)).exp()
            ),
        },
    ),
    "14.2": Exercise(
        cases=[(_LAYERS,)],
        solution=lambda layers: rollout(layers)[-1, -1],
        mistakes={
            "The residual connection is missing.": lambda layers: rollout(layers, 0)[-1, -1],
            "A later layer multiplies from the left.": lambda a: rollout(a.flip(0))[-1, -1],
        },
    ),
    "14.3": Exercise(
        cases=[(torch.tensor([1.0, 2.0]), torch.tensor([0.5, -1.0]), 7, 3, 0.4)],
        solution=lambda q, k, m, n, theta: _turn(q, m * theta) @ _turn(k, n * theta),
        mistakes={
            "The key has to be turned too.": lambda q, k, m, n, theta: _turn(q, m * theta) @ k,
            "The rotation goes the other way: the first axis turns towards the second.": (
                lambda q, k, m, n, theta: _turn(q, -m * theta) @ _turn(k, -n * theta)
            ),
        },
    ),
}
