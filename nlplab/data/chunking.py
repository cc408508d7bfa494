"""Cutting documents into passages that a retriever and a reader can take whole."""

import re

from nlplab.data.rows import Rows, column


def chunk(documents: Rows, words: int = 100, overlap: int = 0) -> list[dict[str, str]]:
    """Corpus rows of at most `words` words, of which `overlap` repeat the end of the one before.

    A chunk keeps its document's title and spacing. Its `source` is the document's `_id`, and its
    own is that with "#1", "#2" and so on. A blank document gives one empty chunk.
    """
    if not 0 <= overlap < words:
        raise ValueError(
            f"words must exceed overlap, which is 0 or more, not {words} and {overlap}."
        )
    if len(documents) == 0:
        return []
    chunks = []
    ids, texts = column(documents, "_id"), column(documents, "text")
    for document, id, text in zip(documents, ids, texts, strict=True):
        spans = [word.span() for word in re.finditer(r"\S+", text)] or [(0, 0)]
        starts = range(0, max(1, len(spans) - overlap), words - overlap)
        shared = {"title": document.get("title") or "", "source": str(id)}
        for number, start in enumerate(starts, start=1):
            part = spans[start : start + words]
            chunks.append(
                {"_id": f"{id}#{number}", "text": text[part[0][0] : part[-1][1]]} | shared
            )
    return chunks
