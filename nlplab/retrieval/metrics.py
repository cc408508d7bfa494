"""Scores for one query's ranking, and their means over many queries.

`ranking` lists document ids, best first. `relevance` maps the judged ids to grades; a grade above
zero means relevant.
"""

import math
from collections.abc import Mapping, Sequence

from nlplab import stats
from nlplab.data import Rows, column
from nlplab.retrieval.base import Searcher, check_k

Relevance = Mapping[str, float]


def top_k_accuracy(ranking: Sequence[str], relevance: Relevance, k: int) -> float:
    """1 if any of the first `k` is relevant."""
    return float(any(relevance.get(id, 0) > 0 for id in ranking[:k]))


def reciprocal_rank(ranking: Sequence[str], relevance: Relevance, k: int) -> float:
    """One over the rank of the first relevant document, or 0 if none is in the first `k`."""
    ranks = (rank for rank, id in enumerate(ranking[:k], start=1) if relevance.get(id, 0) > 0)
    return 1 / next(ranks, math.inf)


def ndcg(ranking: Sequence[str], relevance: Relevance, k: int) -> float:
    """The grades, discounted by rank, as a share of what the best ranking would get."""

    def gain(grades: list[float]) -> float:
        return sum(max(g, 0) / math.log2(rank + 1) for rank, g in enumerate(grades[:k], start=1))

    best = gain(sorted(relevance.values(), reverse=True))
    return gain([relevance.get(id, 0) for id in ranking]) / best if best else 0.0


def evaluate_retrieval(
    retriever: Searcher, queries: Rows, qrels: Rows, k: int = 10
) -> dict[str, stats.Estimate]:
    """Top-1 and top-k accuracy, MRR and nDCG, from 0 to 1, over the queries that `qrels` judges.

    The layout is BEIR's. `queries` has _id and text; `qrels` has query-id, corpus-id and score.
    """
    check_k(k)
    judged: dict[str, dict[str, float]] = {}
    columns = (column(qrels, name) for name in ("query-id", "corpus-id", "score"))
    for query, document, grade in zip(*columns, strict=True):
        judged.setdefault(str(query), {})[str(document)] = grade
    texts = dict(zip(map(str, column(queries, "_id")), column(queries, "text"), strict=True))
    if missing := [query for query in judged if query not in texts]:
        raise ValueError(f"qrels judges the query {missing[0]!r}, which is not in queries.")
    found = retriever.search([texts[query] for query in judged], k)
    cases = [([hit.id for hit in hits], judged[q]) for q, hits in zip(judged, found, strict=True)]
    metrics = {"top-1": (top_k_accuracy, 1), f"top-{k}": (top_k_accuracy, k)}
    metrics |= {f"MRR@{k}": (reciprocal_rank, k), f"nDCG@{k}": (ndcg, k)}
    return {
        name: stats.mean_over_examples([metric(*case, depth) for case in cases])
        for name, (metric, depth) in metrics.items()
    }
