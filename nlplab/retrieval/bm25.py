"""Lexical search."""

import logging
import re
from pathlib import Path
from typing import Any, Self

import numpy as np

from nlplab.data import Rows
from nlplab.retrieval.base import Ranking, Retriever

_WORD = re.compile(r"\w+")


class BM25Retriever(Retriever):
    """Okapi BM25 with Lucene's idf. A document that shares no term with the query is no hit.

    `k1` sets how fast repeats stop counting, and `b` how much long documents are discounted.
    `language` chooses the stemmer and the stop words; None keeps every word as it is.
    """

    kind = "BM25 index"

    def __init__(
        self, corpus: Rows, k1: float = 1.5, b: float = 0.75, language: str | None = "english"
    ) -> None:
        import Stemmer
        from bm25s import stopwords

        if not (k1 >= 0 and 0 <= b <= 1):
            raise ValueError(f"k1 must be 0 or more and b from 0 to 1, but they are {k1} and {b}.")
        if language is not None and language not in Stemmer.algorithms():
            known = ", ".join(Stemmer.algorithms())
            raise ValueError(f"Unknown language {language!r}. Choose None, or from: {known}.")
        self.k1, self.b, self.language = k1, b, language
        listed = "EN" if language == "english" else str(language).upper()
        self._stop_words = frozenset(getattr(stopwords, f"STOPWORDS_{listed}", ()))
        self._stem = Stemmer.Stemmer(language).stemWords if language else list
        self._terms: list[list[str]] = []
        self._index: Any = None
        super().__init__(corpus)

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        """Open what `save` wrote. The terms are counted afresh."""
        _, documents, settings = cls._open(folder)
        return cls(documents, **settings)

    def terms(self, text: str) -> list[str]:
        """The text as BM25 sees it: lower case, without stop words, and stemmed."""
        return self._stem([w for w in _WORD.findall(text.lower()) if w not in self._stop_words])

    def _extend(self, texts: list[str]) -> None:
        self._terms += [self.terms(text) for text in texts]
        self._index = None  # Every weight depends on the whole corpus.

    def _keep(self, places: list[int]) -> None:
        self._terms, self._index = [self._terms[place] for place in places], None

    def _rank(self, queries: list[str], k: int) -> list[Ranking]:
        import bm25s

        if self._index is None:
            if not any(self._terms):
                return [[] for _ in queries]
            logging.getLogger("bm25s").setLevel(logging.WARNING)  # It sets itself to DEBUG.
            index = bm25s.BM25(k1=self.k1, b=self.b, method="lucene")
            index.index(self._terms, show_progress=False)
            self._index = index
        return [self._best(self.terms(query), k) for query in queries]

    def _best(self, terms: list[str], k: int) -> Ranking:
        if not terms:
            return []
        scores = self._index.get_scores(terms)
        places = np.flatnonzero(scores > 0)
        if len(places) > k:
            places = places[scores[places] >= np.partition(scores[places], -k)[-k]]
        places = places[np.argsort(-scores[places], kind="stable")[:k]]
        return list(zip(places.tolist(), scores[places].tolist(), strict=True))

    def _write(self, folder: Path) -> dict[str, Any]:
        return {"k1": self.k1, "b": self.b, "language": self.language}
