"""The files in which sentence-transformers keeps a checkpoint's pooling, read and written."""

import re
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from transformers.utils import cached_file

from nlplab.models.loading import optional_json
from nlplab.storage import write_json

_PROMPTS = "config_sentence_transformers.json"
# These were trained with prefixes that only their model cards mention.
_E5 = re.compile(r"intfloat/(multilingual-)?e5-(small|base|large)(-v2|-unsupervised)?")
_MODE_FLAGS = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_max_tokens": "max",
}


def read_settings(source: str) -> dict[str, Any]:
    """The checkpoint's pooling, normalisation and length limit. A plain model has none.

    A pooling that `Encoder` lacks comes back under a name that it will refuse.
    """
    modules = optional_json(source, "modules.json")
    if not modules:
        return {}
    paths = {module["type"].rpartition(".")[2]: module["path"] for module in modules}
    parts = [kind for kind in paths if kind not in ("Transformer", "Pooling", "Normalize")]
    if "Pooling" in paths:
        parts[:0] = _modes(optional_json(source, f"{paths['Pooling']}/config.json"))
    if parts == ["mean", "WeightedLayerPooling"] and _is_first_last(source, paths[parts[1]]):
        parts = ["first-last"]
    transformer = optional_json(source, "sentence_bert_config.json") or {}
    return {
        "pooling": " + ".join(parts),
        "normalize": "Normalize" in paths,
        "max_length": transformer.get("max_seq_length"),
        "prefixes": _prefixes(source),
    }


def _prefixes(source: str) -> dict[str, str]:
    if (config := optional_json(source, _PROMPTS)) is None and _E5.fullmatch(source):
        return {"query": "query: ", "passage": "passage: "}
    prompts = (config or {}).get("prompts") or {}
    passage = prompts.get("document") or prompts.get("passage")
    found = {"query": prompts.get("query"), "passage": passage}
    return {role: prefix for role, prefix in found.items() if prefix}


def write_prefixes(folder: Path, prefixes: dict[str, str]) -> None:
    if prefixes:
        prompts = {"query": prefixes.get("query", ""), "document": prefixes.get("passage", "")}
        write_json(folder / _PROMPTS, {"prompts": prompts})


def _modes(config: dict[str, Any]) -> list[str]:
    if mode := config.get("pooling_mode"):
        return [mode] if isinstance(mode, str) else list(mode)
    flags = [flag for flag, on in config.items() if flag.startswith("pooling_mode_") and on]
    return [_MODE_FLAGS.get(flag, flag) for flag in flags]


def _first_last_weights(layers: int) -> torch.Tensor:
    return torch.eye(layers)[0] + torch.eye(layers)[-1]


def _is_first_last(source: str, path: str) -> bool:
    weights = load_file(cached_file(source, f"{path}/model.safetensors"))["layer_weights"]
    start = optional_json(source, f"{path}/config.json")["layer_start"]
    return start == 1 and weights.equal(_first_last_weights(len(weights)))


def write_settings(
    folder: Path, config: Any, pooling: str, normalize: bool, max_length: int
) -> None:
    """Write the long-standing form of the files, which every version of the library reads."""
    width = {"word_embedding_dimension": config.hidden_size}
    modules = {"Transformer": ""}

    def add(kind: str, settings: dict[str, Any] | None = None) -> Path:
        modules[kind] = f"{len(modules)}_{kind}"
        if settings:
            write_json(folder / modules[kind] / "config.json", width | settings)
        return folder / modules[kind]

    if pooling == "first-last":
        layers = config.num_hidden_layers
        path = add("WeightedLayerPooling", {"layer_start": 1, "num_hidden_layers": layers})
        save_file({"layer_weights": _first_last_weights(layers)}, path / "model.safetensors")
        # Without this flag the library silently pools the last layer alone.
        type(config).from_pretrained(folder, output_hidden_states=True).save_pretrained(folder)
        pooling = "mean"
    add("Pooling", {flag: mode == pooling for flag, mode in _MODE_FLAGS.items()})
    if normalize:
        add("Normalize")
    write_json(folder / "sentence_bert_config.json", {"max_seq_length": max_length})
    write_json(
        folder / "modules.json",
        [
            {"idx": i, "name": str(i), "path": path, "type": f"sentence_transformers.models.{kind}"}
            for i, (kind, path) in enumerate(modules.items())
        ],
    )
