"""Rotary position embeddings (Su et al. 2021)."""

import torch
from torch import Tensor


def rope_frequencies(d: int, base: float = 10_000) -> Tensor:
    """θ_j = base^(−2j/d): how far each pair turns for one step in position. Shape: [d / 2]."""
    if d % 2:
        raise ValueError(f"RoPE turns pairs of dimensions, so their number must be even, not {d}.")
    return base ** (-torch.arange(0, d, 2) / d)


def rope(x: Tensor, positions: Tensor, base: float = 10_000) -> Tensor:
    """Turn dimensions j and j + d/2 of x, [..., tokens, d], by position × θ_j."""
    angles = positions[..., None] * rope_frequencies(x.size(-1), base).to(x.device)
    a, b = x.chunk(2, dim=-1)
    cos, sin = angles.cos(), angles.sin()
    return torch.cat([a * cos - b * sin, a * sin + b * cos], dim=-1)


def rope_bound(distances: Tensor, d: int, base: float = 10_000) -> Tensor:
    """RoFormer's upper bound on a score at each distance, up to a factor that q and k set."""
    turns = torch.exp(1j * distances[..., None] * rope_frequencies(d, base))
    return turns.cumsum(dim=-1).abs().mean(dim=-1)
