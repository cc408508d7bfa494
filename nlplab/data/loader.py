"""`load`: one split of one data set, checked against the catalogue."""

import gzip
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nlplab.data import catalogue, sources
from nlplab.data.rows import Rows, as_dataset


class DownloadError(ConnectionError):
    """A data set's public source could not be reached."""


def load(name: str, split: str, *, whole: bool = False) -> Any:
    """One split as a `datasets.Dataset`: from the folder `NLPLAB_DATA` if set, else downloaded.

    Where the book uses only the start of a large set, a download gives those same rows, and
    `whole=True` gives all of them. A folder gives what it holds.
    """
    columns = catalogue.columns(name, split)
    if folder := os.environ.get("NLPLAB_DATA"):
        path = Path(folder).expanduser() / name / f"{split}.jsonl.gz"
        if not path.is_file():
            raise FileNotFoundError(
                f"NLPLAB_DATA is set, but {path} does not exist. Add that file, "
                "or unset NLPLAB_DATA to download the data."
            )
        return as_dataset(_read_lines(path), columns, str(path))
    if name not in sources.SOURCES:
        raise DownloadError(f"nlplab cannot download {name}. Set NLPLAB_DATA to a folder with it.")
    source, book = sources.SOURCES[name], catalogue.book_fingerprint(name, split, downloaded=True)
    try:
        raw = source.fetch(split)
    except (ValueError, ImportError):
        raise  # A wrong layout or a broken install, which no network would cure.
    except Exception as error:  # Each HTTP library under `datasets` has errors of its own.
        raise DownloadError(
            f"Could not download {name}/{split} ({type(error).__name__}). Check the network "
            "connection, or set NLPLAB_DATA to a folder that holds the data."
        ) from error
    limit = book.rows if book and not whole else None
    return as_dataset(source.rows(raw, limit), columns, f"The download of {name}/{split}")


def matches_book(rows: Rows, name: str, split: str) -> bool:
    """Whether these are the very rows behind the book's stored outputs."""
    copies = [catalogue.book_fingerprint(name, split, downloaded) for downloaded in (False, True)]
    return catalogue.fingerprint(rows) in copies


def _read_lines(path: Path) -> Iterator[tuple[int, Any]]:
    number = 0
    try:
        with gzip.open(path, "rt", encoding="utf-8-sig") as lines:
            for number, line in enumerate(lines, start=1):
                if line.strip():
                    yield number, json.loads(line)
    except json.JSONDecodeError as error:
        raise ValueError(f"{path}, row {number}: not JSON ({error.msg}).") from error
    except (OSError, EOFError, UnicodeDecodeError) as error:
        raise ValueError(f"{path} is not whole, gzipped UTF-8 text: {error}") from error
