"""A Transformer that trains in seconds, in which each cause of positional bias has a switch."""

from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from nlplab import runtime
from nlplab.data import column
from nlplab.position.rotary import rope
from nlplab.training import Objective, Row


class Block(nn.Module):
    def __init__(self, width: int, heads: int, causal: bool, rotary: bool) -> None:
        super().__init__()
        self.heads, self.causal, self.rotary = heads, causal, rotary
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        # Queries and keys start alike, or the model only guesses for hundreds of steps.
        queries, keys, _ = self.project.get_parameter("1.weight").data.chunk(3)
        keys.copy_(queries.mul_(2))
        self.mix = nn.Linear(width, width)
        widen, narrow = nn.Linear(width, 2 * width), nn.Linear(2 * width, width)
        self.feed_forward = nn.Sequential(nn.LayerNorm(width), widen, nn.GELU(), narrow)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.project(x).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        if self.rotary:
            positions = torch.arange(x.size(1), device=x.device)
            q, k = rope(q, positions), rope(k, positions)
        attended = F.scaled_dot_product_attention(q, k, v, is_causal=self.causal)
        x = x + self.mix(attended.transpose(1, 2).flatten(2))
        return x + self.feed_forward(x)


class TinyLookup(Objective):
    """Find the item whose key is like the query, and name its value. Rows: position.

    Each of `items` tokens holds a random key vector and a different value. A last token holds the
    key of the item at `position`, plus Gaussian noise of standard deviation `noise`. With neither
    `causal` nor `rotary`, the model cannot tell one order of the items from another.
    """

    key_size = 8

    def __init__(
        self,
        causal: bool = True,
        rotary: bool = True,
        noise: float = 0.0,
        items: int = 12,
        layers: int = 2,
        width: int = 48,
        seed: int = 0,
    ) -> None:
        super().__init__()
        self.items, self.noise = items, noise
        with runtime.seeded(seed):
            blocks = (Block(width, 2, causal, rotary) for _ in range(layers))
            ending = nn.LayerNorm(width), nn.Linear(width, items)
            self.network = nn.Sequential(
                nn.Linear(self.key_size + items + 1, width), *blocks, *ending
            )

    def examples(self, positions: Tensor) -> tuple[Tensor, Tensor]:
        """Inputs of [n, items + 1, features], and the right values. No draw uses `positions`."""
        if not 0 <= positions.min() <= positions.max() < self.items:
            raise ValueError(f"A position is from 0 to {self.items - 1}.")
        n, places = len(positions), torch.arange(self.items)
        keys, values = (
            torch.randn(n, self.items, self.key_size),
            torch.rand(n, self.items).argsort(),
        )
        query = keys[:, :1] + self.noise * torch.randn(n, 1, self.key_size)
        tokens = torch.cat([keys, F.one_hot(values, self.items + 1)], dim=-1)
        last = torch.cat([query, F.one_hot(torch.full((n, 1), self.items))], dim=-1)
        # Item 0 is the gold one. It moves to its position, and the rest keep their order.
        order = (places + (places < positions[:, None])) * (places != positions[:, None])
        return torch.cat([tokens[torch.arange(n)[:, None], order], last], dim=1), values[:, 0]

    def batches(self, rows: list[Row]) -> Iterator[tuple[Tensor, Tensor]]:
        yield self.examples(torch.tensor(column(rows, "position")))

    def forward(self, batch: tuple[Tensor, Tensor]) -> dict[str, Tensor]:
        inputs, values = batch
        return {"loss": F.cross_entropy(self.network(inputs)[:, -1], values, reduction="none")}

    @torch.no_grad()
    def test(self, count: int = 400, seed: int = 0) -> Tensor:
        """Whether each of the same questions is right at each position. Shape: [count, items]."""
        columns = []
        for position in range(self.items):
            with runtime.seeded(seed):
                inputs, values = self.examples(torch.full((count,), position))
            columns.append(self.network(inputs)[:, -1].argmax(dim=-1) == values)
        return torch.stack(columns, dim=1)
