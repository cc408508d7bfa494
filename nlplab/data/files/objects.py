"""Files of named values: JSON, JSON Lines and Parquet."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from nlplab.data.files import opening
from nlplab.data.files.columns import Wanted
from nlplab.data.files.tables import Record

_NOT_SPACE = re.compile(r"\S")


def _records(path: Path, objects: Iterable[tuple[str, Any]], wanted: Wanted) -> list[Record]:
    records: list[Record] = []
    layouts: dict[tuple[str, ...], dict[str, str]] = {}
    for place, item in objects:
        opening.check_size(path, rows=len(records) + 1)
        item = {"text": item} if isinstance(item, str) else item
        if not isinstance(item, dict):
            raise ValueError(f"{path}, {place}: {item!r:.60} is not an object with named values.")
        if (keys := tuple(item)) not in layouts:
            try:
                layouts[keys] = {column: keys[i] for column, i in wanted.find(keys).items()}
            except ValueError as error:
                raise ValueError(f"{path}, {place}: {error}") from None
        names = layouts[keys]
        records.append(Record(place, {column: item[key] for column, key in names.items()}, names))
    return records


def _values(path: Path, text: str) -> Iterator[tuple[str, Any]]:
    """Each top-level value and its line. Numbers stay as they were written."""
    decoder, end, counted, line = json.JSONDecoder(parse_float=str, parse_int=str), 0, 0, 1
    while found := _NOT_SPACE.search(text, end):
        line, counted = line + text.count("\n", counted, found.start()), found.start()
        try:
            value, end = decoder.raw_decode(text, found.start())
        except json.JSONDecodeError as error:
            where = f"line {error.lineno}, column {error.colno}"
            raise ValueError(f"{path}, {where}: not JSON ({error.msg}).") from error
        yield f"line {line}", value


def _squad(articles: list[Any]) -> Iterator[Any]:
    for article in articles:
        for paragraph in article["paragraphs"]:
            shared = {"title": article.get("title", ""), "context": paragraph["context"]}
            yield from (shared | question for question in paragraph["qas"])


def _unwrapped(path: Path, whole: Any, wanted: Wanted) -> Iterable[Any]:
    """The rows in a file's one value: a list, a list under a key, or a table by columns."""
    if not isinstance(whole, dict):
        return whole if isinstance(whole, list) else [whole]
    parts = list(whole.values())
    if len(parts) > 1 and all(isinstance(part, dict) for part in parts):
        if all(part.keys() == parts[0].keys() for part in parts) and _names_columns(whole, wanted):
            return ({name: part[key] for name, part in whole.items()} for key in parts[0])
        return ({"_id": key} | part for key, part in whole.items())
    if _names_columns(whole, wanted):
        columns = [list(whole.values())[i] for i in wanted.find(list(whole)).values()]
        by_columns = all(isinstance(column, list) for column in columns)
        if not by_columns or any(isinstance(x, dict) and "role" in x for x in columns[-1]):
            return [whole]
        if len({len(column) for column in columns}) > 1:
            raise ValueError(f"{path}: its columns differ in length.")
        lists = {
            k: v for k, v in whole.items() if isinstance(v, list) and len(v) == len(columns[0])
        }
        return (dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True))
    lists = {name: part for name, part in whole.items() if isinstance(part, list)}
    if len(lists) > 1:
        raise ValueError(f"{path} holds several lists: {', '.join(lists)}. Save the one you want.")
    rows = lists.popitem()[1] if lists else [whole]
    return _squad(rows) if rows and isinstance(rows[0], dict) and "paragraphs" in rows[0] else rows


def _names_columns(whole: dict[str, Any], wanted: Wanted) -> bool:
    try:
        return bool(wanted.find(list(whole)))
    except ValueError:
        return False


def json_records(path: Path, wanted: Wanted) -> list[Record]:
    """One JSON value or one a line, whichever way the file is named."""
    values = list(_values(path, opening.read_text(path)))
    if len(values) == 1:
        try:
            rows = list(_unwrapped(path, values[0][1], wanted))
        except (KeyError, TypeError) as error:
            raise ValueError(f"{path} is not laid out as SQuAD is: {error!r}.") from error
        values = [(f"item {number}", row) for number, row in enumerate(rows, start=1)]
    return _records(path, values, wanted)


def parquet_records(path: Path, wanted: Wanted) -> list[Record]:
    import pyarrow
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(io.BytesIO(opening.read_bytes(path)))
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        opening.check_size(path, sum(g.total_byte_size for g in groups), file.metadata.num_rows)
        rows = file.read().to_pylist()
    except pyarrow.ArrowException as error:
        raise ValueError(f"{path} is not a whole Parquet file: {error}") from error
    return _records(path, ((f"row {n}", row) for n, row in enumerate(rows, start=1)), wanted)
