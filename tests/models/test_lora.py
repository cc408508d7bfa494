"""A `peft` model trains through `fit`, and is saved as an ordinary checkpoint."""

import peft
import pytest
import torch

from nlplab.alignment import Preference
from nlplab.losses import dpo_loss
from nlplab.models import Encoder, LanguageModel
from nlplab.similarity import SimCSE
from nlplab.training import fit
from tests import tiny

pytestmark = pytest.mark.filterwarnings("ignore:fan_in_fan_out")


def adapted(plain, wrapped_first, task=None):
    model = peft.get_peft_model(
        plain.model, peft.LoraConfig(task_type=task, target_modules="all-linear")
    )
    if wrapped_first:
        return type(plain)(model, tokenizer=plain.tokenizer)
    plain.model = model
    return plain


def train(objective, model, rows):
    before = {name: weight.clone() for name, weight in model.named_parameters()}
    history = fit(objective, rows, steps=8, lr=1e-2, progress=False)
    moved = [name for name, weight in model.named_parameters() if not weight.equal(before[name])]
    assert moved and all("lora" in name for name in moved)
    return history


@pytest.mark.parametrize("wrapped_first", [True, False])
@pytest.mark.parametrize("kind", ["llama", "gpt2", "t5"])
def test_a_language_model(kind, wrapped_first, tmp_path):
    lm = adapted(tiny.lm(kind), wrapped_first, "SEQ_2_SEQ_LM" if kind == "t5" else "CAUSAL_LM")
    pairs = [{"prompt": "the cat", "chosen": "sat", "rejected": "sang"}]
    history = train(Preference(lm, dpo_loss, reference=tiny.lm(kind)), lm, pairs)
    assert history.loss[-1] < history.loss[0] == pytest.approx(0.693, abs=1e-3)
    lm.save(tmp_path / "lm")
    saved = LanguageModel(tmp_path / "lm")
    scores = [model.log_probs(tiny.TEXTS, tiny.TEXTS) for model in (lm, saved)]
    torch.testing.assert_close(*scores, atol=1e-3, rtol=0)
    assert lm.generate(tiny.TEXTS, 3) == saved.generate(tiny.TEXTS, 3)
    assert any("lora" in name for name, _ in lm.named_parameters())


@pytest.mark.parametrize("wrapped_first", [True, False])
def test_an_encoder(wrapped_first, tmp_path):
    encoder = adapted(tiny.encoder(dropout=0.1), wrapped_first)
    train(SimCSE(encoder), encoder, [{"text": text} for text in tiny.TEXTS])
    encoder.save(tmp_path / "encoder")
    vectors = [model.encode(tiny.TEXTS) for model in (encoder, Encoder(tmp_path / "encoder"))]
    torch.testing.assert_close(*vectors, atol=1e-4, rtol=0)
