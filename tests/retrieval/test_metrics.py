import pytest
import pytrec_eval
from hypothesis import given
from hypothesis import strategies as st

from nlplab import retrieval

IDS = list("abcdefgh")


@given(
    st.lists(st.sampled_from(IDS), min_size=1, unique=True),
    st.dictionaries(st.sampled_from(IDS), st.integers(0, 3), min_size=1),
    st.integers(1, 9),
)
def test_metrics_match_trec_eval(ranking, relevance, k):
    measures = {f"success.{k}", f"ndcg_cut.{k}", "recip_rank"}
    run = {"q": {id: -float(rank) for rank, id in enumerate(ranking[:k])}}
    theirs = pytrec_eval.RelevanceEvaluator({"q": relevance}, measures).evaluate(run)["q"]
    assert retrieval.top_k_accuracy(ranking, relevance, k) == theirs[f"success_{k}"]
    assert retrieval.reciprocal_rank(ranking, relevance, k) == pytest.approx(theirs["recip_rank"])
    assert retrieval.ndcg(ranking, relevance, k) == pytest.approx(theirs[f"ndcg_cut_{k}"])


def test_evaluation_averages_over_judged_queries_and_counts_one_with_no_hit():
    bm25 = retrieval.BM25Retriever(
        [{"_id": "1", "text": "cat cat"}, {"_id": "2", "text": "cat mat"}]
    )
    queries = [{"_id": str(i), "text": text} for i, text in enumerate(["cat", "zebra", "mat"])]
    qrels = [{"query-id": query, "corpus-id": 2, "score": 1} for query in (0, 1)]
    scores = retrieval.evaluate_retrieval(bm25, queries, qrels)
    expected = {"top-1": 0, "top-10": 0.5, "MRR@10": 0.25, "nDCG@10": 0.63093 / 2}
    assert {name: s.value for name, s in scores.items()} == pytest.approx(expected, abs=1e-5)
    with pytest.raises(ValueError, match="query '0'"):
        retrieval.evaluate_retrieval(bm25, queries[1:], qrels)


@pytest.mark.parametrize(
    ("text", "answer", "held"),
    [
        ("Awarded to Wilhelm RÖNTGEN, of Germany", "Ro\u0308ntgen", True),
        ("on May 18 , 2018.", "May 18, 2018", True),
        ("in 19012", "1901", False),
        ("a party", "art", False),
        ("Beatles", "the Beatles", False),
        ("", " ", False),
    ],
)
def test_has_answer_matches_whole_tokens(text, answer, held):
    assert retrieval.has_answer(text, ["zebra", answer]) is held
