"""Small stand-ins for the data sets, written for this book by a language model.

They let every cell run without a network. No result on them says anything about a method.
"""

import csv
from pathlib import Path
from typing import Any

from nlplab.data import catalogue
from nlplab.data.rows import as_dataset

_FILES = {
    **dict.fromkeys(("sts12", "sts13", "sts14", "sts15", "sts16", "stsb", "sickr"), "sts"),
    **dict.fromkeys(("snli", "mnli", "nli-wiki"), "nli"),
    "wiki": "text",
    "sst2": "sentiment",
    "hh-helpful": "preference",
    **dict.fromkeys(("squad", "nq-open-oracle", "nq-open-20docs"), "qa"),
}


def _questions(written: list[dict[str, str]]) -> list[dict[str, Any]]:
    """Each question in the layouts of all three sets, with the other passages as distractors."""
    passages = [{"title": row["title"], "text": row["context"]} for row in written]
    return [
        row
        | {"id": str(i), "answers": [row["answer"]], "gold": passages[i]}
        | {"distractors": (passages[i + 1 :] + passages[:i])[:19]}
        for i, row in enumerate(written)
    ]


def sample(name: str, split: str) -> Any:
    """A few dozen model-written rows with the columns of `load(name, split)`."""
    columns = catalogue.columns(name, split)
    if name not in _FILES:
        raise ValueError(f"There is no bundled sample of {name}.")
    path = Path(__file__).with_name("sample") / f"{_FILES[name]}.tsv"
    with path.open(encoding="utf-8", newline="") as file:
        written = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    rows = (
        _questions(written)
        if _FILES[name] == "qa"
        else [
            {key: kind(row[key].replace("\\n", "\n")) for key, kind in columns.items()}
            for row in written
            if row.get("split", split) == split
        ]
    )
    return as_dataset(enumerate(rows, start=1), columns, f"The sample of {name}")
