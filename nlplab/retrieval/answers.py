"""Whether a passage holds an answer, by DPR's rule."""

import re
import unicodedata
from collections.abc import Sequence

from nlplab.models.batching import as_texts

# A run of letters and digits with their accents, or one punctuation mark.
_TOKEN = re.compile(r"(?:[^\W_]|[\u0300-\u036f])+|\S")


def _spaced(text: str) -> str:
    return f" {' '.join(_TOKEN.findall(unicodedata.normalize('NFD', text).lower()))} "


def has_answer(text: str, answers: Sequence[str]) -> bool:
    """Whether some answer occurs in `text` as whole tokens, whatever their case."""
    passage = _spaced(text)
    return any(_spaced(a) in passage for a in as_texts(answers, "answers") if a.strip())
