"""Questions whose one useful item can be put anywhere among the same distractors."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from nlplab.data import Rows, chunk, column
from nlplab.retrieval import has_answer


class Context(str):
    """A prompt that knows its parts. To any other model it is an ordinary string."""

    opening: str
    items: tuple[str, ...]
    closing: str

    @classmethod
    def of(cls, opening: str, items: Sequence[str], closing: str) -> Self:
        context = cls("".join([opening, *items, closing]))
        context.opening, context.items, context.closing = opening, tuple(items), closing
        return context


@dataclass(frozen=True)
class Question:
    """The prompt is the instruction, one item a line, the query, and a cue for the answer.

    `label` goes before each item, with the item's number, from 1, in place of `{}`.
    """

    instruction: str
    gold: str
    distractors: tuple[str, ...]
    query: str
    cue: str
    answers: tuple[str, ...]
    label: str = ""

    def items(self, position: int) -> list[str]:
        """The distractors in their order, with the gold item at `position`, counted from 0."""
        if not 0 <= position <= len(self.distractors):
            raise ValueError(f"A position is from 0 to {len(self.distractors)}, not {position}.")
        return [*self.distractors[:position], self.gold, *self.distractors[position:]]

    def prompt(self, items: Sequence[str], query_first: bool = False) -> Context:
        """With no items, the closed-book prompt. `query_first` states the query twice."""
        if not items:
            return Context.of("", [], f"{self.query}\n{self.cue}")
        opening = f"{self.instruction}\n\n" + f"{self.query}\n\n" * query_first
        lines = [f"{self.label.format(n)}{item}\n" for n, item in enumerate(items, start=1)]
        return Context.of(opening, lines, f"\n{self.query}\n{self.cue}")


def key_value_questions(count: int, pairs: int, digits: int = 6, seed: int = 0) -> list[Question]:
    """Look up one of `pairs` random hexadecimal keys. No key or value occurs twice in a list."""
    if not 1 <= pairs <= 16**digits / 4:
        raise ValueError(f"pairs must be from 1 to {16**digits // 4}, but is {pairs}.")
    rng, questions = random.Random(seed), []
    for _ in range(count):
        codes: dict[str, None] = {}
        while len(codes) < 2 * pairs:
            codes[f"{rng.getrandbits(4 * digits):0{digits}x}"] = None
        keys, values = list(codes)[::2], list(codes)[1::2]
        gold, *others = (f'"{key}": "{value}",' for key, value in zip(keys, values, strict=True))
        instruction = "Extract the value of the given key from the pairs below."
        query, cue = f'Key: "{keys[0]}"', 'Value: "'
        questions.append(Question(instruction, gold, tuple(others), query, cue, (values[0],)))
    return questions


def passage_questions(
    rows: Rows, passages: int, words: int | None = None, numbered: bool = True
) -> list[Question]:
    """From rows with a question, answers, gold and distractors, as in `nq-open-20docs`.

    `words` shortens each passage: a distractor to its start, the gold to a part with the answer.
    """

    def line(passage: dict[str, str], answers: Sequence[str] = ()) -> str:
        parts = [passage]
        if words:
            parts = chunk([passage | {"_id": ""}], words, overlap=words // 2)
        part = next((p for p in parts if has_answer(p["text"], answers)), parts[0])
        return " ".join(f"(Title: {part['title']}) {part['text']}".split())

    instruction = "Answer the question from the search results below. Some may be irrelevant."
    label, questions = "Document [{}]" if numbered else "Document ", []
    columns = (column(rows, name) for name in ("question", "answers", "gold", "distractors"))
    for question, answers, gold, distractors in zip(*columns, strict=True):
        if not 1 <= passages <= len(distractors) + 1:
            raise ValueError(f"passages must be from 1 to {len(distractors) + 1}, not {passages}.")
        items = line(gold, answers), tuple(line(p) for p in distractors[: passages - 1])
        # Given the paper's bare "Answer:", a small model often ends its turn at once.
        ending = f"Question: {question.removesuffix('?')}?", "Short answer:"
        questions.append(Question(instruction, *items, *ending, tuple(answers), label))
    return questions
