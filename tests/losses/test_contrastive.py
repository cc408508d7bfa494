import math

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from sentence_transformers.sentence_transformer.losses import MultipleNegativesRankingLoss

from nlplab.losses import contrastive_loss, false_negatives, replaced_token_loss


@pytest.mark.parametrize(("columns", "temperature"), [(2, 0.05), (3, 0.05), (3, 1.0)])
def test_value_and_gradient_match_sentence_transformers(columns, temperature):
    vectors = torch.randn(columns, 5, 8, generator=torch.manual_seed(0)).requires_grad_()
    peer = MultipleNegativesRankingLoss(None, scale=1 / temperature)
    theirs = peer.compute_loss_from_embeddings(list(vectors), None)
    ours = contrastive_loss(vectors[0], vectors[1:].flatten(0, 1), temperature).mean()
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(loss, vectors) for loss in (ours, theirs)))


def test_equal_vectors_cost_the_log_of_the_candidates_that_count():
    ignore = torch.tensor([[False, True, False], [False, False, False]])
    loss = contrastive_loss(torch.ones(2, 4), torch.ones(3, 4), ignore=ignore)
    assert loss.tolist() == pytest.approx([math.log(2), math.log(3)])


@given(st.lists(st.tuples(*[st.integers(0, 5)] * 3), min_size=1, max_size=6))
def test_false_negatives_match_their_definition(triples):
    anchors, positives, negatives = map(list, zip(*triples, strict=True))
    expected = [
        [
            i != j and (text == anchor or (anchor, text) in {triple[:2] for triple in triples})
            for j, text in enumerate(positives + negatives)
        ]
        for i, anchor in enumerate(anchors)
    ]
    found = false_negatives(torch.tensor(anchors), torch.tensor(positives + negatives))
    assert found.tolist() == expected


def test_detection_is_binary_cross_entropy_over_real_tokens():
    logits = torch.tensor([[2.0, -1.0, 90.0], [0.5, -80.0, 0.0]], requires_grad=True)
    replaced = torch.tensor([[True, True, False], [False, True, False]])
    ours = replaced_token_loss(logits, replaced, torch.tensor([[1, 1, 0], [1, 1, 1]]))
    theirs = torch.stack(
        [
            F.binary_cross_entropy_with_logits(logits[i, :n], replaced[i, :n].float())
            for i, n in enumerate([2, 3])
        ]
    )
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(x.sum(), logits) for x in (ours, theirs)))
