import pytest
import torch

from nlplab.losses import replaced_token_loss
from nlplab.similarity import DiffCSE, SimCSE
from nlplab.training import fit
from tests import tiny
from tests.tiny import TEXTS

ROWS = [{"text": text} for text in TEXTS]


def build(**settings):
    return DiffCSE(tiny.encoder(dropout=0.1), tiny.masked_lm(), **settings)


def test_detection_reaches_the_encoder_only_through_the_sentence_vector():
    objective = build()
    batch = next(objective.batches(ROWS))
    detection = objective(batch)["detection"].mean()
    assert tiny.gradients(detection, objective.encoder).norm() > 1e-3
    objective.head.projector.register_forward_hook(lambda _, __, vectors: vectors.detach())
    assert tiny.gradients(objective(batch)["detection"].mean(), objective.encoder).norm() == 0


def test_without_detection_it_is_simcse_with_the_projector():
    ours, plain = build(weight=0.0).eval(), SimCSE(tiny.encoder(dropout=0.1), head="batch-norm")
    losses = [o(next(o.batches(ROWS)))["loss"].mean() for o in (ours, plain.eval())]
    tiny.assert_same_loss(losses[0], ours.encoder, losses[1], plain.encoder)


def test_the_label_is_differs_from_the_original_and_not_was_masked():
    objective = build(mask_ratio=1.0)
    cat = objective.encoder.tokenizer.convert_tokens_to_ids("cat")
    objective.generator.model.get_output_embeddings().bias[cat] = 100  # It always writes "cat".
    _, _, edited, replaced = next(objective.batches([{"text": "the cat sat"}, {"text": "cat"}]))
    assert edited["input_ids"].tolist() == [[0, cat, cat, cat, 2], [0, cat, 2, 1, 1]]
    assert replaced.int().tolist() == [[0, 1, 0, 1, 0], [0] * 5]


def test_the_generator_stays_put_and_the_discriminator_trains_apart():
    objective = build()
    parts = [objective.generator, objective.encoder, objective.discriminator]
    flat = torch.nn.utils.parameters_to_vector
    before = [flat(part.parameters()) for part in parts]
    fit(objective, ROWS, steps=2, lr=1e-3)
    after = [flat(part.parameters()) for part in parts]
    assert [a.equal(b) for a, b in zip(before, after, strict=True)] == [True, False, False]
    assert before[1].equal(before[2]) and not after[1].equal(after[2])


def test_a_discriminator_learns_to_use_the_vector_where_nothing_else_helps():
    # In random words, context cannot tell an edit from an original.
    picks = torch.randint(len(tiny.WORDS), (500, 1), generator=torch.manual_seed(0))
    rows = [{"text": " ".join(tiny.WORDS[i] for i in pick)} for pick in picks]
    generator = tiny.masked_lm()
    generator.model.get_output_embeddings().weight.zero_()
    encoder = tiny.encoder(dropout=0.01)
    encoder.model.encoder.layer = encoder.model.encoder.layer[:1]
    objective = DiffCSE(encoder, generator, weight=50.0, mask_ratio=0.5)
    fit(objective, rows, steps=300, batch_size=128, lr=2e-2)
    tokens, _, edited, replaced = next(objective.batches(rows))
    vectors = objective.vectors(tokens)[: len(rows)]
    own, shuffled = (
        replaced_token_loss(objective.detect(edited, v), replaced, edited["attention_mask"]).mean()
        for v in (vectors, vectors.roll(1, dims=0))
    )
    assert own < shuffled / 2


def test_a_generator_with_another_vocabulary_is_refused():
    generator = tiny.masked_lm()
    generator.tokenizer.add_tokens(["zebra"])
    with pytest.raises(ValueError, match="same tokenizer"):
        DiffCSE(tiny.encoder(), generator)
