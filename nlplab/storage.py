"""Writing files and folders so that a failure never costs the earlier copy."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

MANIFEST = "nlplab.json"


def read_json(path: str | Path) -> Any:
    return json.loads(Path(path).read_text(encoding="utf-8"))


def write_json(path: Path, value: Any) -> None:
    text = json.dumps(value, indent=1, ensure_ascii=False, allow_nan=False) + "\n"
    with replacing_file(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")


def check_format(found: int, known: int, source: str | Path) -> None:
    if found > known:
        raise ValueError(f"{source} was saved by a newer nlplab (format {found}). Update nlplab.")


def saved_folder(folder: str | Path, kind: str, version: int) -> Path:
    """The path of `folder`, after checking that it holds a whole save of this `kind`."""
    folder = Path(folder).expanduser()
    if not (folder / MANIFEST).is_file():
        raise FileNotFoundError(f"{folder} does not hold a saved {kind}.")
    manifest = read_json(folder / MANIFEST)
    if manifest["kind"] != kind:
        raise ValueError(f"{folder} holds a saved {manifest['kind']}, not a {kind}.")
    check_format(manifest["format"], version, folder)
    if missing := [name for name in manifest["files"] if not (folder / name).is_file()]:
        raise FileNotFoundError(f"{folder} has lost its file {missing[0]}.")
    return folder


@contextmanager
def replacing_file(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{path.name}.", dir=path.parent) as scratch:
        draft = Path(scratch, path.name)
        yield draft
        draft.replace(path)


def _files(folder: Path) -> list[str]:
    return sorted(p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file())


def _refuse_foreign_files(folder: Path, kind: str) -> None:
    if folder.is_file():
        raise FileExistsError(f"{folder} is a file. Name a folder to save into.")
    manifest = read_json(folder / MANIFEST) if (folder / MANIFEST).exists() else {}
    ours = {MANIFEST, *manifest["files"]} if manifest.get("kind") == kind else set()
    if foreign := [name for name in _files(folder) if name not in ours]:
        raise FileExistsError(
            f"{folder} holds {foreign[0]}, which is not part of a saved {kind}. "
            "Nothing was changed: save to a new or empty folder."
        )


@contextmanager
def replacing_folder(folder: str | Path, kind: str, version: int) -> Iterator[Path]:
    """Yield an empty folder, which takes the place of `folder` only if the block succeeds.

    `folder` must be absent, empty, or hold nothing but an earlier save of the same `kind`.
    """
    folder = Path(folder).expanduser().resolve()
    _refuse_foreign_files(folder, kind)
    if folder == Path.cwd().resolve():
        raise ValueError("Saving replaces the folder, so it cannot be the working directory.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{folder.name}.", dir=folder.parent) as scratch:
        draft = Path(scratch, "draft")
        draft.mkdir()
        yield draft
        write_json(draft / MANIFEST, {"kind": kind, "format": version, "files": _files(draft)})
        # No system renames over a full folder. A kill between the renames leaves both copies.
        earlier = folder.with_name(f"{folder.name}.earlier{Path(scratch).suffix}")
        try:
            if folder.exists():
                folder.rename(earlier)
            draft.rename(folder)
        finally:
            if earlier.exists() and not folder.exists():
                earlier.rename(folder)
        shutil.rmtree(earlier, ignore_errors=True)
