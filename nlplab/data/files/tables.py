"""Files with a header and rows: separated text, and spreadsheets."""

import csv
import io
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from nlplab.data.files import opening
from nlplab.data.files.columns import MissingColumn, Wanted

SEPARATORS = "\t,;|"
HEADER_WITHIN = 50  # Rows, for a title and notes above it.
Line = tuple[int, Sequence[Any]]


class Record(NamedTuple):
    """One row's values by our column names, and the file's own names, for error messages."""

    place: str
    values: dict[str, Any]
    names: dict[str, Any]


def _filled(cells: Sequence[Any]) -> int:
    return sum(bool(str(cell).strip()) for cell in cells)


def _header(path: Path, lines: Sequence[Line], wanted: Wanted) -> tuple[Line, dict[str, int]]:
    """The first line that names every wanted column, and their places."""
    complaints = []
    for number, cells in lines:
        try:
            return (number, cells), wanted.find(cells)
        except MissingColumn as error:
            complaints.append((-_filled(cells), number, error))
        except ValueError as error:
            raise ValueError(f"{path}, line {number}: {error}") from None
    if not complaints:
        raise MissingColumn(f"{path} has no rows.")
    _, number, complaint = min(complaints)
    raise MissingColumn(f"{path}, line {number}: {complaint} With no header, give numbers from 0.")


def _records(path: Path, lines: list[Line], wanted: Wanted, ragged: bool = False) -> list[Record]:
    opening.check_size(path, rows=len(lines) - HEADER_WITHIN)
    lines = [line for line in lines if any(cell != "" for cell in line[1]) and _filled(line[1])]
    if wanted.numbered:
        start, places = 0, {column: int(place) for column, place in wanted.given.items()}
        header: Sequence[Any] = range(
            max(len(lines[0][1]) if lines else 0, max(places.values()) + 1)
        )
    else:
        (start, header), places = _header(path, lines[:HEADER_WITHIN], wanted)
    names, records = {column: header[place] for column, place in places.items()}, []
    for number, cells in lines:
        if number < start and _filled(cells) >= max(2, _filled(header)):
            warnings.warn(
                f"{path}, line {number} was skipped: it is above the header.", stacklevel=4
            )
        if number <= start:
            continue
        if cells == header:
            raise ValueError(f"{path}, line {number}: the header occurs again. Remove it.")
        if len(cells) <= max(places.values()) or (not ragged and _filled(cells[len(header) :])):
            raise ValueError(
                f"{path}, line {number}: there are {len(cells)} cells for {len(header)} columns. "
                "Is a cell missing, or does one hold the separator and lack quotes?"
            )
        records.append(Record(f"line {number}", {c: cells[p] for c, p in places.items()}, names))
    return records


def _split(path: Path, text: str, **dialect: Any) -> Iterator[Line]:
    csv.field_size_limit(opening.MAX_BYTES)
    reader, number = csv.reader(io.StringIO(text, newline="\n"), **dialect), 1
    try:
        for count, cells in enumerate(reader):
            opening.check_size(path, rows=count - HEADER_WITHIN)
            yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"{path}, line {number}: a quote is misplaced ({error}).") from error


def _dialect(path: Path, text: str, wanted: Wanted) -> dict[str, Any]:
    """The separator under which the header is found, or else that splits the most lines."""
    ranked = []
    for separator in SEPARATORS:
        split = _split(path, text[:1_000_000], delimiter=separator, skipinitialspace=True)
        lines = list(islice((line for line in split if _filled(line[1])), HEADER_WITHIN))
        try:
            (number, cells), _ = _header(path, [] if wanted.numbered else lines, wanted)
            # Spaces after a separator are layout only if the header has them too.
            spaced = f"{separator} " in text.split("\n", number)[number - 1]
            ranked.append(((True, len(cells)), separator, spaced))
        except MissingColumn:
            ranked.append(((False, sum(len(cells) > 1 for _, cells in lines)), separator, False))
    _, separator, spaced = max(ranked, key=lambda entry: entry[0])
    return {"delimiter": separator, "skipinitialspace": spaced}


def separated(path: Path, wanted: Wanted) -> tuple[list[Record], str]:
    """The records of a CSV or TSV file, and its separator."""
    text = opening.read_text(path)
    if wanted.kind == "sts" and not wanted.given and text.lstrip().startswith("main-"):
        # The STS benchmark's own files have no header, no quoting, and credits on some lines.
        own = Wanted("sts", {"sentence1": 5, "sentence2": 6, "score": 4})
        lines = list(_split(path, text, delimiter="\t", quoting=csv.QUOTE_NONE))
        return _records(path, lines, own, ragged=True), "\t"
    dialect = _dialect(path, text, wanted)
    if dialect["delimiter"] == "\t" and '"' in text and _quotes_are_text(path, text):
        dialect["quoting"] = csv.QUOTE_NONE
    lines = list(_split(path, text, strict=True, **dialect))
    return _records(path, lines, wanted), dialect["delimiter"]


def _quotes_are_text(path: Path, text: str) -> bool:
    """Spreadsheets quote a TSV's cells. Research data often does not, and has lone quotes."""
    try:
        quoted = list(_split(path, text, delimiter="\t", strict=True))
    except ValueError:
        return True
    # Two lone quotes can pair up, and swallow the whole rows between them.
    lines, tabs = text.split("\n"), max(len(cells) for _, cells in quoted) - 1
    spans = (lines[n - 1 : n + "".join(cells).count("\n")] for n, cells in quoted)
    swallowing = (span for span in spans if len(span) > 1 and tabs)
    return any(all(line.count("\t") >= tabs for line in span if line) for span in swallowing)


def spreadsheet(path: Path, wanted: Wanted, sheet: str | None) -> list[Record]:
    """The records of the named sheet, or of the only one that has the wanted columns."""
    from python_calamine import CalamineError, CalamineWorkbook

    content = io.BytesIO(opening.read_bytes(path))
    if zipfile.is_zipfile(content):
        opening.check_size(path, sum(f.file_size for f in zipfile.ZipFile(content).infolist()))
    content.seek(0)
    try:
        book = CalamineWorkbook.from_filelike(content)
        names = [name for name in book.sheet_names if sheet in (None, name)]
        sheets = {
            n: book.get_sheet_by_name(n, load_merged_cells=False).to_python(skip_empty_area=False)
            for n in names
        }
    except CalamineError as error:
        raise ValueError(f"{path} is not a whole, unlocked spreadsheet: {error}") from error
    found, complaints = {}, []
    for name, rows in sheets.items():
        try:
            found[name] = _records(path, list(enumerate(rows, start=1)), wanted)
        except MissingColumn as error:
            complaints.append(error)
    if not found and complaints:
        raise complaints[0]
    if len(found) != 1:
        choices = ", ".join(found or book.sheet_names)
        raise ValueError(f"{path}: choose a sheet with sheet=..., from: {choices}.")
    return found.popitem()[1]
