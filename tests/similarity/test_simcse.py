import pytest
import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.losses import MultipleNegativesRankingLoss

from nlplab.course.memory import peak_gigabytes
from nlplab.models import Encoder
from nlplab.similarity import SimCSE
from nlplab.training import fit
from tests import tiny
from tests.tiny import TEXTS

ROWS = [{"text": text} for text in TEXTS]
COLUMNS = {
    "anchor": TEXTS,
    "positive": [f"{text} sang" for text in TEXTS],
    "negative": [f"not {text}" for text in TEXTS],
}


def loss_of(objective, rows):
    return objective(next(objective.batches(rows)))["loss"]


@pytest.mark.parametrize("width", [2, 3])
def test_supervised_rows_match_sentence_transformers(tmp_path, width):
    tiny.encoder().save(tmp_path)
    model = SentenceTransformer(str(tmp_path), device="cpu")
    names, objective = list(COLUMNS)[:width], SimCSE(tiny.encoder())
    rows = [{name: COLUMNS[name][i] for name in names} for i in range(len(TEXTS))]
    peer = MultipleNegativesRankingLoss(model)
    theirs = peer([model.preprocess(COLUMNS[name]) for name in names], None)
    tiny.assert_same_loss(loss_of(objective, rows).mean(), objective, theirs, peer)


@pytest.mark.parametrize("kind", ["bert", "distilbert", "mpnet"])
@pytest.mark.parametrize("chunk_size", [None, 6])
def test_the_two_views_differ_in_training(kind, chunk_size):
    objective, seen = SimCSE(tiny.encoder(kind, dropout=0.1), chunk_size=chunk_size), []
    objective.head.register_forward_hook(lambda _, __, vectors: seen.append(vectors))
    fit(objective, ROWS, steps=1)
    first, second = seen[0].chunk(2)
    assert (first - second).norm(dim=-1).min() > 1e-2
    torch.testing.assert_close(*objective.vectors(next(objective.batches(ROWS))[0]).chunk(2))


def test_a_repeated_sentence_is_never_its_own_negative():
    objective = SimCSE(tiny.encoder(dropout=0.1), temperature=1.0, max_length=5).eval()
    # The same once tokenised, or once cut to three words.
    copies = [{"text": text} for text in ["the cat sat", "the  cat sat", "the cat sat on a mat"]]
    assert loss_of(objective, copies).tolist() == [0, 0, 0]
    alone, among_copies = (loss_of(objective, rows + ROWS[1:]) for rows in (copies[:1], copies))
    assert alone[0] > 0 and among_copies[0].item() == pytest.approx(alone[0].item())


@pytest.mark.parametrize("kind", ["bert", "mpnet"])
def test_chunks_give_the_gradient_of_the_same_dropout_masks(kind):
    encoder = tiny.encoder(kind, dropout=0.2).train()
    tokens, weights = encoder.tokenize(TEXTS), torch.randn(6, 16)
    torch.manual_seed(0)
    chunked = encoder(tokens, chunk_size=4)
    torch.manual_seed(0)
    kept = [encoder({k: v[part] for k, v in tokens.items()}) for part in (slice(4), slice(4, 6))]
    tiny.assert_same_loss(
        (chunked * weights).sum(), encoder, (torch.cat(kept) * weights).sum(), encoder
    )


def test_chunks_hold_fewer_activations():
    def peak(chunk_size):
        objective = SimCSE(tiny.encoder(dropout=0.1), chunk_size=chunk_size)
        return peak_gigabytes(lambda: fit(objective, ROWS * 8, steps=1, batch_size=48))

    assert peak(12) < peak(None) / 3


@pytest.mark.parametrize("head", [None, "tanh", "batch-norm"])
def test_a_trained_encoder_is_saved_without_its_head(tmp_path, head):
    encoder = tiny.encoder(dropout=0.02)
    before = encoder.encode(TEXTS)
    history = fit(SimCSE(encoder, 0.5, head, max_length=6), ROWS, steps=40, lr=3e-3)
    assert sum(history.loss[-10:]) < sum(history.loss[:10])
    after = encoder.encode(TEXTS)
    assert not torch.allclose(before, after, atol=1e-2)
    encoder.save(tmp_path)
    torch.testing.assert_close(Encoder(tmp_path).encode(TEXTS), after)
    theirs = SentenceTransformer(str(tmp_path), device="cpu").encode(TEXTS, convert_to_tensor=True)
    torch.testing.assert_close(theirs, after, atol=1e-4, rtol=1e-4)


def test_what_would_teach_nothing_is_refused():
    with pytest.raises(ValueError, match="no dropout"):
        fit(SimCSE(tiny.encoder()), ROWS, steps=1)
    objective = SimCSE(tiny.encoder(dropout=0.1))
    with pytest.raises(ValueError, match="batch_size must be 2"):
        fit(objective, ROWS, steps=1, batch_size=1)
    with pytest.raises(ValueError, match="no column 'text'"):
        fit(objective, [{"sentence": text} for text in TEXTS], steps=1)
    with pytest.raises(ValueError, match="Unknown head"):
        SimCSE(tiny.encoder(), head="mlp")
