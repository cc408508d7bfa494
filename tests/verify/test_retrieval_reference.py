"""nDCG@10 on SciFact, against the figures that BM25 and MiniLM are known to reach."""

import pytest

from nlplab import data
from nlplab.models import Encoder
from nlplab.retrieval import BM25Retriever, DenseRetriever, evaluate_retrieval
from tests.tiny import MINILM

pytestmark = [pytest.mark.verify, pytest.mark.filterwarnings("ignore:.*texts were cut")]


@pytest.mark.parametrize(("name", "expected"), [("BM25", 0.686), (MINILM, 0.645)])
def test_scifact(name, expected):
    corpus, queries, qrels = (data.load("scifact", s) for s in ("corpus", "queries", "qrels-test"))
    retriever = BM25Retriever(corpus) if name == "BM25" else DenseRetriever(Encoder(name), corpus)
    score = evaluate_retrieval(retriever, queries, qrels)["nDCG@10"]
    print(f"\n{name}: {score:.3f}, against {expected}")
    assert score.value == pytest.approx(expected, abs=0.01)
