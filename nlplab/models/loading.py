"""Opening a pretrained model from the Hub or a folder."""

import copy
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import nn
from transformers import AutoTokenizer
from transformers.utils import cached_file, logging

from nlplab import runtime, storage

FORMAT = 1


@contextmanager
def quiet() -> Iterator[None]:
    """Hide the progress bars and the report of unused pretraining heads."""
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def locate(source: str | Path) -> str:
    """A Hub name as it is, and a folder with `~` expanded."""
    folder = Path(source).expanduser()
    return str(folder if folder.is_dir() else source)


def load_pretrained(auto_class: Any, source: str) -> tuple[Any, Any]:
    """The model, in float32 on the chosen device, and its tokenizer."""
    if (manifest := Path(source, storage.MANIFEST)).exists():
        storage.check_format(storage.read_json(manifest)["format"], FORMAT, source)
    try:
        with quiet(), runtime.seeded(0):
            # Small updates round away in the bfloat16 that some checkpoints are stored in.
            model, report = auto_class.from_pretrained(
                source, dtype=torch.float32, output_loading_info=True
            )
            tokenizer = AutoTokenizer.from_pretrained(source)
    except (OSError, ValueError) as error:
        raise OSError(
            f"Could not load the model {source!r}. Check the spelling of the name or folder; a "
            f"Hub name also needs a network connection the first time. The cause: {error}"
        ) from error
    # BERT's pooler is absent from many checkpoints, and nothing here reads it.
    if missing := sorted(k for k in report["missing_keys"] if not k.startswith("pooler.")):
        raise ValueError(
            f"{source} has no weights for {missing[0]}, so it would run on random ones. "
            f"It is not a complete {type(model).__name__}."
        )
    return model.to(runtime.device()), tokenizer


def unwrapped(model: Any) -> Any:
    """peft puts its layers inside the model, so its wrapper adds nothing that we need."""
    return model.get_base_model() if hasattr(model, "get_base_model") else model


def open_model(auto_class: Any, source: str | Path | nn.Module, tokenizer: Any) -> tuple[Any, Any]:
    """The model and tokenizer from a Hub name, a folder, or the two objects themselves."""
    if isinstance(source, nn.Module):
        if tokenizer is None:
            raise ValueError("A model object needs its tokenizer too: pass tokenizer=...")
        return unwrapped(source).float(), tokenizer
    model, own_tokenizer = load_pretrained(auto_class, locate(source))
    return model, own_tokenizer if tokenizer is None else tokenizer


def save_model(model: Any, tokenizer: Any, folder: Path) -> None:
    """Write an ordinary checkpoint, with any LoRA layers merged into a copy of the weights."""
    model = unwrapped(model)
    adapted = [name for name, part in model.named_modules() if hasattr(part, "get_base_layer")]
    if adapted:
        model = copy.deepcopy(model)
        model._hf_peft_config_loaded = False
        for name in adapted:
            (layer := model.get_submodule(name)).merge()
            model.set_submodule(name, layer.get_base_layer())
    with quiet():
        model.save_pretrained(folder)
        tokenizer.save_pretrained(folder)


def positions(model: Any) -> int:
    """The longest input that an encoder has positions for."""
    count = getattr(model.config, "max_position_embeddings", None) or sys.maxsize
    # RoBERTa and MPNet number their positions from just after the padding id.
    table = getattr(getattr(model.base_model, "embeddings", None), "position_embeddings", None)
    reserved = getattr(table, "padding_idx", None)
    return count if reserved is None else count - reserved - 1


def optional_json(source: str, name: str) -> Any:
    """A JSON file that lies beside the weights, or None if the checkpoint has no such file."""
    path = cached_file(source, name, _raise_exceptions_for_missing_entries=False)
    return storage.read_json(path) if path else None
