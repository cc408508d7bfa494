"""SimCSE's loss (Gao et al. 2021), and the one that DiffCSE adds (Chuang et al. 2022)."""

import torch
import torch.nn.functional as F
from torch import Tensor


def contrastive_loss(
    anchors: Tensor, candidates: Tensor, temperature: float = 0.05, ignore: Tensor | None = None
) -> Tensor:
    """Anchor i of [n, d] must pick out candidate i of [n or more, d]. Shape: [n]."""
    cosines = F.normalize(anchors, dim=-1) @ F.normalize(candidates, dim=-1).T
    if ignore is not None:
        cosines = cosines.masked_fill(ignore, float("-inf"))
    return -(cosines / temperature).log_softmax(dim=-1).diagonal()


def false_negatives(anchors: Tensor, candidates: Tensor) -> Tensor:
    """Where a rival is the anchor itself, or a positive of it from any row of the batch.

    The arguments number the texts, with equal numbers for equal texts. Shape: [n, candidates].
    """
    same_anchor = anchors[:, None] == anchors
    same_as_positive = candidates[: len(anchors), None] == candidates
    right = (same_anchor.float() @ same_as_positive.float() > 0) | (anchors[:, None] == candidates)
    return right & ~torch.eye(*right.shape, dtype=torch.bool, device=right.device)


def replaced_token_loss(logits: Tensor, replaced: Tensor, mask: Tensor) -> Tensor:
    """Binary cross-entropy, averaged over real tokens. Inputs: [n, tokens]. Shape: [n]."""
    per_token = -F.logsigmoid(torch.where(replaced, logits, -logits))
    return (per_token * mask).sum(dim=-1) / mask.sum(dim=-1)
