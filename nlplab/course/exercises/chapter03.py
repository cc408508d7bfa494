"""SimPO and its relatives."""

import torch
import torch.nn.functional as F

from nlplab.course.exercises.marking import Exercise

_LOG_PROBS = torch.tensor([[-1.0, -3.0, -7.0, -9.0], [-2.0, -0.5, -1.5, -4.0]])
_MASK = torch.tensor([[1, 1, 0, 0], [1, 1, 1, 1]])
_MEANS = torch.tensor([-1.0, -2.0, -3.0]), torch.tensor([-1.5, -2.0, -1.0])
_GAPS = torch.tensor([0.0, 4.0, -3.0]), torch.tensor([20.0, -5.0, 8.0])

EXERCISES = {
    "3.1": Exercise(
        cases=[(_LOG_PROBS, _MASK, 2.0), (_LOG_PROBS, _MASK.flip(0), 2.5)],
        solution=lambda p, mask, beta: beta * (p * mask).sum(dim=1) / mask.sum(dim=1),
        mistakes={
            "That is the sum. Divide by each response's length.": (
                lambda p, mask, beta: beta * (p * mask).sum(dim=1)
            ),
            "Divide by the response's own length, and not by the padded width.": (
                lambda p, mask, beta: beta * (p * mask).mean(dim=1)
            ),
            "The padding is being scored. Multiply by the mask.": (
                lambda p, mask, beta: beta * p.mean(dim=1)
            ),
            "The reward is β times the mean.": (
                lambda p, mask, beta: (p * mask).sum(dim=1) / mask.sum(dim=1)
            ),
        },
    ),
    "3.2": Exercise(
        cases=[(*_MEANS, 2.0, 0.5), (*_MEANS, 2.5, 2.0)],
        solution=lambda w, y, beta, gamma: torch.sigmoid(gamma - beta * (w - y)),
        mistakes={
            "That is σ(m), the chance of the right verdict. A pair pulls when it is wrong.": (
                lambda w, y, beta, gamma: torch.sigmoid(beta * (w - y) - gamma)
            ),
            "The margin's sign is reversed: a margin should make a pair pull harder.": (
                lambda w, y, beta, gamma: torch.sigmoid(-gamma - beta * (w - y))
            ),
            "γ is not multiplied by β.": (
                lambda w, y, beta, gamma: torch.sigmoid(beta * (gamma - w + y))
            ),
        },
    ),
    "3.3": Exercise(
        cases=[(*_GAPS, 0.1, 0.05), (*_GAPS, 0.5, 0.2)],
        solution=lambda ratio, n, beta, alpha: F.softplus(-beta * ratio - alpha * n),
        mistakes={
            "With a minus, a longer winner gets more gradient. Solve for r, not for r − αn.": (
                lambda ratio, n, beta, alpha: F.softplus(-beta * ratio + alpha * n)
            ),
            "The length belongs inside the sigmoid: it is part of the reward.": (
                lambda ratio, n, beta, alpha: F.softplus(-beta * ratio) + alpha * n
            ),
            "β multiplies only the log-ratio.": (
                lambda ratio, n, beta, alpha: F.softplus(-beta * (ratio + alpha * n))
            ),
        },
    ),
}
