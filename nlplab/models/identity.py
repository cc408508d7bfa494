"""Telling whether an encoder is still the one that made some vectors."""

import hashlib
import json
from typing import Any

import torch

from nlplab.models.encoder import Encoder


def _settings(encoder: Encoder) -> dict[str, Any]:
    settings = {name: getattr(encoder, name) for name in ("pooling", "normalize", "max_length")}
    return settings | {"passage prefix": encoder.prefixes.get("passage", "")}


def state(encoder: Encoder) -> Any:
    """A value that changes when this object is trained or set differently. It takes no time."""
    weights = list(encoder.parameters())
    # A change through `.data` leaves a tensor's version as it was, so look at some values too.
    with torch.no_grad():
        glimpse = torch.cat([weight.flatten()[-4:] for weight in weights]).view(torch.int32)
    return _settings(encoder), [weight._version for weight in weights], glimpse.tolist()


def fingerprint(encoder: Encoder) -> dict[str, Any]:
    """All that decides a passage's vector, in a form that is the same in any process."""
    # Sorted and unnamed, since libraries rename and reorder weights. No pooling reads the pooler.
    weights = sorted(
        hashlib.sha256(weight.detach().cpu().contiguous().numpy().data).hexdigest()
        for name, weight in encoder.named_parameters()
        if "pooler" not in name.split(".")
    )
    hashed = {"weights": weights, "vocabulary": sorted(encoder.tokenizer.get_vocab().items())}
    return _settings(encoder) | {
        name: hashlib.sha256(json.dumps(value).encode()).hexdigest()
        for name, value in hashed.items()
    }


def differences(saved: dict[str, Any], present: dict[str, Any]) -> list[str]:
    return [name for name in saved if saved[name] != present[name]]
