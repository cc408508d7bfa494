"""A file's bytes and text, within the limits."""

import codecs
import gzip
import zlib
from pathlib import Path

from bs4 import UnicodeDammit

MAX_BYTES = 250_000_000
MAX_ROWS = 1_000_000


def check_size(path: Path, size: int = 0, rows: int = 0) -> None:
    if size > MAX_BYTES or rows > MAX_ROWS:
        limit = f"{MAX_ROWS:,} rows" if rows > MAX_ROWS else f"{MAX_BYTES // 10**6} MB, unpacked"
        raise ValueError(f"{path} is over the limit of {limit}. Read it in parts.")


def suffix(path: Path) -> str:
    """The file's type, such as ".csv", whether or not it is gzipped."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_bytes(path: Path) -> bytes:
    check_size(path, path.stat().st_size)
    if path.suffix.lower() != ".gz":
        return path.read_bytes()
    try:
        with gzip.open(path) as file:
            content = file.read(MAX_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{path} is not a whole gzip file: {error}") from error
    check_size(path, len(content))
    return content


def read_text(path: Path) -> str:
    """Unicode with a byte-order mark, UTF-8, or Windows' Western encoding, with plain line ends."""
    if not (content := read_bytes(path)).removeprefix(codecs.BOM_UTF8):
        return ""
    decoded = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"])
    text = decoded.unicode_markup or ""
    known = (decoded.original_encoding or "utf").startswith(("utf", "windows-1252"))
    if not known or decoded.contains_replacement_characters or "\0" in text:
        raise ValueError(f"{path} is not text in an encoding that nlplab reads. Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")
