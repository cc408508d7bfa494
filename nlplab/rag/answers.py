"""Marking a reader's answers."""

import re
import string
from collections.abc import Sequence

from nlplab.models.batching import as_texts

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


def normalise(text: str) -> str:
    """Lower case, without punctuation, articles or extra spaces."""
    return " ".join(re.sub(r"\b(a|an|the)\b", " ", text.lower().translate(_NO_PUNCTUATION)).split())


def first_line(output: str) -> str:
    """A model that goes on to copy its context would otherwise hit the answer by chance."""
    return output.strip().partition("\n")[0].strip()


def exact_match(output: str, answers: Sequence[str]) -> bool:
    """Whether the output equals some answer, once both are normalised."""
    said = normalise(output)
    if not said:  # An answer such as "A" or "*" has nothing left to compare.
        return output.strip().lower() in (a.lower() for a in as_texts(answers, "answers") if a)
    return said in map(normalise, as_texts(answers, "answers"))


def contains_answer(output: str, answers: Sequence[str]) -> bool:
    """Liu et al.'s accuracy: whether the first line holds some answer, once both are normalised."""
    line = first_line(output)
    said, wanted = normalise(line), map(normalise, as_texts(answers, "answers"))
    return any(answer in said for answer in wanted if answer) or exact_match(line, answers)
