"""Text, Markdown and PDF files as a corpus."""

import io
import warnings
from collections.abc import Iterator
from pathlib import Path

from nlplab.data.files import opening

SUFFIXES = (".txt", ".md", ".markdown", ".pdf")


def documents(root: Path) -> list[dict[str, str]]:
    """One row for each file, or for each page of a PDF, whose `_id` says where it is."""
    folder = root if root.is_dir() else root.parent
    files = sorted(p for p in root.rglob("*") if p.is_file()) if root.is_dir() else [root]
    names = {path: path.relative_to(folder).as_posix() for path in files}
    names = {path: name for path, name in names.items() if path == root or "/." not in f"/{name}"}
    readable = [path for path in names if opening.suffix(path) in SUFFIXES]
    opening.check_size(root, sum(path.stat().st_size for path in readable))
    rows = [
        {"_id": names[path] + page, "title": Path(path.name.removesuffix(".gz")).stem, "text": text}
        for path in readable
        for page, text in _pages(path)
    ]
    kept = [row for row in rows if row["text"].strip()]
    if not kept:
        raise ValueError(f"{root} has no text in {', '.join(SUFFIXES)} files. Is it a scan?")
    left_out = {
        "files of other types": [n for p, n in names.items() if opening.suffix(p) not in SUFFIXES],
        "files or pages with no text, such as scans": [
            r["_id"] for r in rows if not r["text"].strip()
        ],
    }
    for what, skipped in left_out.items():
        if skipped:
            listed = "; ".join(skipped)
            warnings.warn(f"{root}: skipped {len(skipped)} {what}: {listed:.300}", stacklevel=3)
    return kept


def _pages(path: Path) -> Iterator[tuple[str, str]]:
    if opening.suffix(path) != ".pdf":
        yield "", opening.read_text(path)
        return
    import pypdf

    try:
        pages = pypdf.PdfReader(io.BytesIO(opening.read_bytes(path))).pages
        yield from ((f", page {n}", page.extract_text()) for n, page in enumerate(pages, start=1))
    except (pypdf.errors.PyPdfError, pypdf.errors.DependencyError) as error:
        raise ValueError(f"{path} is not a whole, unlocked PDF: {error}") from error
