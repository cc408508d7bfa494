"""Where each data set is published, and how that copy's rows become the catalogue's."""

import gzip
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from nlplab.data import catalogue

Row = dict[str, Any]
GITHUB = "https://raw.githubusercontent.com"


@dataclass(frozen=True)
class Source:
    fetch: Callable[[str], Iterable[Any]]
    adapt: Callable[[Iterable[Any]], Iterator[Row]]

    def rows(self, raw: Iterable[Any], limit: int | None) -> Iterator[tuple[int, Row]]:
        try:
            yield from enumerate(islice(self.adapt(raw), limit), start=1)
        except (KeyError, IndexError, TypeError, ValueError) as error:
            raise ValueError(f"The download is not laid out as expected: {error!r}.") from error


def _hub(repository: str, **options: str) -> Callable[[str], Iterable[Row]]:
    def fetch(split: str) -> Iterable[Row]:
        import datasets

        return datasets.load_dataset(repository, split=split, **options)

    return fetch


def _download(path: str) -> Path:
    import datasets

    return Path(datasets.DownloadManager().download(f"{GITHUB}/{path}"))


def _gzipped_lines(path: str) -> Callable[[str], Iterable[Row]]:
    def read(file: Path) -> Iterator[Row]:
        with gzip.open(file, "rt", encoding="utf-8") as lines:
            yield from map(json.loads, lines)

    return lambda _split: read(_download(path))


def _tab_separated(folder: str, files: Mapping[str, str]) -> Callable[[str], list[list[str]]]:
    def fetch(split: str) -> list[list[str]]:
        path = _download(f"{folder}/{files[split]}")
        # These files do not quote: a CSV parser would join the lines after a lone `"`.
        lines = path.read_text(encoding="utf-8").split("\n")
        return [line.split("\t") for line in lines if line]

    return fetch


def _sts_year(name: str) -> Source:
    def adapt(raw: Iterable[Row]) -> Iterator[Row]:
        # The Hub's copy has no subset column, so each subset is recognised by its first row.
        subsets = catalogue.subset_starts(name)
        subset, left = "unknown", 0
        for row in raw:
            pair = {key: row[key] for key in ("sentence1", "sentence2")}
            if left == 0:
                subset, left = subsets.get(catalogue.fingerprint([pair]).sha256, ("unknown", 1))
            left -= 1
            yield pair | {"score": row["score"], "subset": subset}

    return Source(_hub(f"mteb/{name}-sts"), adapt)


def _stsb(lines: Iterable[list[str]]) -> Iterator[Row]:
    for _, subset, _, _, score, first, second, *_credits in lines:
        yield {"sentence1": first, "sentence2": second, "score": float(score), "subset": subset}


def _sick(lines: Iterable[list[str]]) -> Iterator[Row]:
    for _, first, second, score, judgement in islice(lines, 1, None):
        label = catalogue.NLI_LABELS.index(judgement.lower())
        yield {"sentence1": first, "sentence2": second, "score": float(score), "label": label}


def _with_consensus(rows: Iterable[Row]) -> Iterator[Row]:
    return (row for row in rows if row["label"] != -1)


def _distinct_lines(rows: Iterable[Row]) -> Iterator[Row]:
    texts = dict.fromkeys(row["text"].strip() for row in rows)
    return ({"text": text, "source": "wiki1m"} for text in texts if text)


def _dialogues(rows: Iterable[Row]) -> Iterator[Row]:
    """Two whole transcripts become the shared prompt and the two last replies."""
    turn = "\n\nAssistant:"
    for row in rows:
        prompt = row["chosen"].rpartition(turn)[0] + turn
        chosen, rejected = (row[side][len(prompt) :].strip() for side in ("chosen", "rejected"))
        if row["rejected"].startswith(prompt) and chosen and rejected and chosen != rejected:
            yield {"prompt": prompt, "chosen": chosen, "rejected": rejected}


def _squad(rows: Iterable[Row]) -> Iterator[Row]:
    return (row | {"answers": row["answers"]["text"]} for row in rows)


def _open_questions(rows: Iterable[Row]) -> Iterator[Row]:
    for row in rows:
        passages: dict[bool, list[Row]] = {True: [], False: []}
        for passage in row["ctxs"]:
            passages[passage["isgold"]].append({key: passage[key] for key in ("title", "text")})
        (gold,) = passages[True]
        yield row | {"gold": gold, "distractors": passages[False]}


def _scifact(split: str) -> Iterable[Row]:
    name = "default" if split.startswith("qrels") else split
    return _hub("mteb/scifact", name=name)(split.removeprefix("qrels-"))


def _whole_grades(rows: Iterable[Row]) -> Iterator[Row]:
    return (row | {"score": int(row["score"])} if "score" in row else row for row in rows)


_LOST_IN_THE_MIDDLE = "nelson-liu/lost-in-the-middle/HEAD/qa_data"
# STS-B and SICK come from their origin files: the Hub's copies lose the subsets and the splits.
SOURCES = {
    **{f"sts{year}": _sts_year(f"sts{year}") for year in range(12, 17)},
    "stsb": Source(
        _tab_separated(
            "amao0o0/SynWMD/4ad176952dd17f66c96a206d9fdbb6ff52658380/data/downstream/STS",
            {
                "train": "STSBenchmark/sts-train.csv",
                "validation": "STSBenchmark/sts-dev.csv",
                "test": "STSBenchmark/sts-test.csv",
            },
        ),
        _stsb,
    ),
    "sickr": Source(
        _tab_separated(
            "brmson/dataset-sts/HEAD/data/sts/sick2014",
            {
                "train": "SICK_train.txt",
                "validation": "SICK_trial.txt",
                "test": "SICK_test_annotated.txt",
            },
        ),
        _sick,
    ),
    "snli": Source(_hub("stanfordnlp/snli"), _with_consensus),
    "mnli": Source(_hub("nyu-mll/multi_nli"), _with_consensus),
    "wiki": Source(
        _hub("princeton-nlp/datasets-for-simcse", data_files="wiki1m_for_simcse.txt"),
        _distinct_lines,
    ),
    "sst2": Source(_hub("SetFit/sst2"), iter),
    "hh-helpful": Source(_hub("Anthropic/hh-rlhf", data_dir="helpful-base"), _dialogues),
    "gsm8k": Source(_hub("openai/gsm8k", name="main"), iter),
    "squad": Source(_hub("rajpurkar/squad"), _squad),
    "nq-open-oracle": Source(
        _gzipped_lines(f"{_LOST_IN_THE_MIDDLE}/nq-open-oracle.jsonl.gz"), _open_questions
    ),
    "nq-open-20docs": Source(
        _gzipped_lines(
            f"{_LOST_IN_THE_MIDDLE}/20_total_documents/nq-open-20_total_documents_gold_at_0.jsonl.gz"
        ),
        _open_questions,
    ),
    "scifact": Source(_scifact, _whole_grades),
}
