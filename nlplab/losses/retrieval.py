"""DPR's loss (Karpukhin et al. 2020)."""

from torch import Tensor


def dpr_loss(questions: Tensor, passages: Tensor, ignore: Tensor | None = None) -> Tensor:
    """Question i of [n, d] must pick out passage i of [n or more, d]. Shape: [n]."""
    scores = questions @ passages.T
    if ignore is not None:
        scores = scores.masked_fill(ignore, float("-inf"))
    return -scores.log_softmax(dim=-1).diagonal()
