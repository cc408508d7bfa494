"""Files that a release wrote must open in every later one. Never regenerate these folders."""

import shutil
from pathlib import Path

import pytest
import torch

from nlplab import storage
from nlplab.models import Encoder, LanguageModel
from nlplab.retrieval import BM25Retriever, DenseRetriever
from nlplab.training import Objective, fit
from tests.tiny import TEXTS

VERSION_1 = Path(__file__).with_name("v1")


class Mean(Objective):
    def __init__(self):
        super().__init__()
        self.guess = torch.nn.Parameter(torch.zeros(()))

    def batches(self, rows):
        yield torch.tensor([row["x"] for row in rows])

    def forward(self, batch):
        return {"loss": (self.guess - batch) ** 2}


def train(**checkpoint):
    objective = Mean()
    return fit(
        objective, [{"x": 1.0}, {"x": 3.0}], 4, lr=0.5, **checkpoint
    ).loss, objective.guess.item()


def test_version_1_models_give_what_they_gave_when_saved():
    expected = storage.read_json(VERSION_1 / "expected.json")
    vector = Encoder(VERSION_1 / "encoder").encode(TEXTS[:1])[0]
    assert vector.tolist() == pytest.approx(expected["vector"], abs=1e-4)
    log_probs = LanguageModel(VERSION_1 / "language_model").log_probs(TEXTS, TEXTS)
    assert log_probs.tolist() == pytest.approx(expected["log_probs"], abs=1e-3)


def test_a_version_1_checkpoint_resumes_halfway(tmp_path, monkeypatch):
    expected_losses, expected_guess = train()
    shutil.copy(VERSION_1 / "checkpoint.pt", tmp_path)
    steps, batches = [], Mean.batches
    monkeypatch.setattr(Mean, "batches", lambda self, rows: steps.append(1) or batches(self, rows))
    losses, guess = train(checkpoint=tmp_path)
    assert len(steps) == 2
    assert [*losses, guess] == pytest.approx([*expected_losses, expected_guess])


def test_version_1_indexes_give_what_they_gave_when_saved():
    expected = storage.read_json(VERSION_1 / "expected_hits.json")
    dense = DenseRetriever.load(VERSION_1 / "dense_index", Encoder(VERSION_1 / "encoder"))
    for name, index in {
        "bm25": BM25Retriever.load(VERSION_1 / "bm25_index"),
        "dense": dense,
    }.items():
        (hits,) = index.search(["a cat"])
        assert [[hit.id, hit.title, hit.text, hit.source] for hit in hits] == expected[name]["hits"]
        assert [hit.score for hit in hits] == pytest.approx(expected[name]["scores"], abs=1e-4)


def test_a_newer_format_is_refused(tmp_path):
    shutil.copytree(VERSION_1 / "encoder", tmp_path / "encoder")
    storage.write_json(tmp_path / "encoder" / storage.MANIFEST, {"format": 2})
    with pytest.raises(ValueError, match="newer nlplab"):
        Encoder(tmp_path / "encoder")
