"""The book's data sets, from a local folder or their public sources, and a user's own files."""

from nlplab.data.catalogue import NLI_LABELS
from nlplab.data.chunking import chunk
from nlplab.data.loader import DownloadError, load, matches_book
from nlplab.data.reader import read
from nlplab.data.rows import Rows, column
from nlplab.data.samples import sample
from nlplab.data.splitting import split

__all__ = [
    "NLI_LABELS",
    "DownloadError",
    "Rows",
    "chunk",
    "column",
    "load",
    "matches_book",
    "read",
    "sample",
    "split",
]
