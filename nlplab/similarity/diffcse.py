"""DiffCSE (Chuang et al. 2022): SimCSE, and a vector that must help to spot edited words."""

from collections.abc import Iterator
from typing import Any

from torch import Tensor, nn

from nlplab import runtime
from nlplab.losses import contrastive_loss, replaced_token_loss
from nlplab.models import Encoder, MaskedLanguageModel
from nlplab.models.encoder import Tokens
from nlplab.similarity.simcse import SimCSE, projector
from nlplab.training import Row


class DiffCSE(SimCSE):
    """Rows as for `SimCSE`. The discriminator starts as a copy of `encoder`, and trains with it.

    The frozen `generator` redraws the share `mask_ratio` of the tokens. `weight` is the paper's λ.
    """

    def __init__(
        self,
        encoder: Encoder,
        generator: MaskedLanguageModel,
        weight: float = 0.005,
        mask_ratio: float = 0.3,
        temperature: float = 0.05,
        max_length: int | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__(encoder, temperature, max_length=max_length)
        if generator.tokenizer.get_vocab() != encoder.tokenizer.get_vocab():
            raise ValueError("The generator must use the same tokenizer as the encoder.")
        if not 0 < mask_ratio <= 1:
            raise ValueError(f"mask_ratio must be above 0 and at most 1, but is {mask_ratio}.")
        self.generator, self.discriminator = generator, encoder.copy()
        self.weight, self.mask_ratio = weight, mask_ratio
        with runtime.seeded(seed):
            layers = {"projector": projector("batch-norm", encoder.dimension)}
            layers["detector"] = nn.Linear(encoder.dimension, 1)
        self.head: Any = nn.ModuleDict(layers).to(encoder.device)

    def batches(self, rows: list[Row]) -> Iterator[Any]:
        for tokens, ignore in super().batches(rows):
            original = {name: values[: len(rows)] for name, values in tokens.items()}
            edited = self.generator.edit(original, self.mask_ratio)
            yield tokens, ignore, edited, edited["input_ids"] != original["input_ids"]

    def forward(self, batch: Any) -> dict[str, Tensor]:
        tokens, ignore, edited, replaced = batch
        anchors, candidates = self.vectors(tokens).split(list(ignore.shape))
        contrast = contrastive_loss(anchors, candidates, self.temperature, ignore)
        logits = self.detect(edited, anchors)
        detection = replaced_token_loss(logits, replaced, edited["attention_mask"])
        loss = contrast + self.weight * detection
        return {"loss": loss, "contrast": contrast, "detection": detection}

    def vectors(self, tokens: Tokens) -> Tensor:
        """Both views pass through the projector together. Shape: [texts, d]."""
        return self.head.projector(self.encoder(tokens))

    def detect(self, edited: Tokens, vectors: Tensor) -> Tensor:
        """The logit that each token was replaced, given the original's vector: [n, tokens]."""
        states = self.discriminator.token_states(edited, first=vectors)
        return self.head.detector(states).squeeze(-1)
