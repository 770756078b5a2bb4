"""From what the user names (files, folders, globs) to data files and their partition values."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from urllib.parse import unquote

from pyarrow import fs

from dlr.data.storage import Location, locate, require_bucket
from dlr.errors import InputError

_TABLE_FORMATS = {
    "Delta": re.compile(r"(^|/)_delta_log(/|$)"),
    "Hudi": re.compile(r"(^|/)\.hoodie(/|$)"),
    "Iceberg": re.compile(r"(^|/)metadata/[^/]*(\.metadata\.json(\.gz)?|version-hint\.text)$"),
}
_TEXT = re.compile(r"\.(csv|tsv)(\.(gz|zst|bz2|lz4))?$", re.IGNORECASE)
_SIDECAR = re.compile(
    r"(\.(crc|md5|sha\d*|json|txt|md|log|ya?ml|html|dlr)|_\$folder\$"
    r"|/(readme|license|manifest|thumbs\.db|desktop\.ini))$",
    re.IGNORECASE,
)
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class File:
    location: Location
    stamp: tuple[int, int]  # size, and time of the last change
    partition: tuple[tuple[str, str | None], ...]  # keys and values, as the folders spell them

    @property
    def is_text(self) -> bool:
        return bool(_TEXT.search(self.location.name))


def stamp_of(info: fs.FileInfo) -> tuple[int, int]:
    return info.size or 0, info.mtime_ns or 0


def list_files(addresses: Iterable[str | Location]) -> list[File]:
    """Each file once, in the order of the addresses and by name within each."""
    files: dict[Location, File] = {}
    for address in addresses:
        location = locate(address)
        found = list(_expand(location))
        if not found:
            require_bucket(location)
            raise InputError(f"{location}: no data files there")
        for info in found:
            place = Location(info.path, location.root)
            files.setdefault(place, File(place, stamp_of(info), _partition(info.path)))
    return list(files.values())


def _expand(location: Location) -> Iterator[fs.FileInfo]:
    info = location.info()
    if info.type == fs.FileType.File:
        yield info
        return
    steps = location.path.split("/")
    fixed = len(steps)
    if info.type == fs.FileType.NotFound:
        fixed = next((i for i, step in enumerate(steps) if re.search(r"[*?\[]", step)), -1)
    if fixed < 0:
        require_bucket(location)
        raise InputError(f"{location}: no such file or folder")
    base, pattern = Location("/".join(steps[:fixed]) or "/", location.root), steps[fixed:]
    deep = len(pattern) != 1 or pattern == ["**"]
    entries = [
        entry
        for child in base.children(recursive=deep)
        for entry in ([child] if deep else _with_contents(child, pattern[0], base.root))
    ]
    chosen = [
        entry
        for entry in entries
        if entry.is_file and _is_wanted(entry.path.split("/")[fixed:], pattern)
    ]
    _refuse_table_formats(base, entries, chosen)
    yield from chosen


def _with_contents(entry: fs.FileInfo, pattern: str, root: str) -> list[fs.FileInfo]:
    opens = not entry.is_file and fnmatchcase(entry.base_name, pattern)
    return [entry, *(Location(entry.path, root).children(recursive=True) if opens else [])]


def _is_wanted(steps: list[str], pattern: list[str]) -> bool:
    hidden = any(step[0] == "." or (step[0] == "_" and "=" not in step) for step in steps)
    return not hidden and not _SIDECAR.search("/" + steps[-1]) and _matches(steps, pattern)


def _matches(steps: list[str], pattern: list[str]) -> bool:
    """Whether the pattern matches this path, or a folder that holds it."""
    if not pattern or not steps:
        return not pattern
    if pattern[0] == "**":
        return _matches(steps, pattern[1:]) or _matches(steps[1:], pattern)
    return fnmatchcase(steps[0], pattern[0]) and _matches(steps[1:], pattern[1:])


def _refuse_table_formats(
    base: Location, entries: list[fs.FileInfo], chosen: list[fs.FileInfo]
) -> None:
    paths = [entry.path for entry in entries]
    top = base  # a partition's folder, or Iceberg's data/, lies below the table's own
    while "=" in top.name or (top.name == "data" and top.parent.path != "/"):
        top = top.parent
    if top != base:
        paths += [mark.path for mark in (top / "_delta_log", top / ".hoodie") if mark.exists()]
        if (top / "metadata").info().type == fs.FileType.Directory:
            paths += [entry.path for entry in (top / "metadata").children()]
    for name, mark in _TABLE_FORMATS.items():
        for table in {path[: m.start()] for path in paths if (m := mark.search(path))}:
            if any(entry.path.startswith(table + "/") for entry in chosen):
                raise InputError(
                    f"{Location(table, base.root)} is a table in {name} format, whose folder also "
                    "holds deleted rows; export it to plain Parquet, or pass it as an Arrow table"
                )


def _partition(path: str) -> tuple[tuple[str, str | None], ...]:
    pairs = (folder.split("=", 1) for folder in path.split("/")[:-1] if "=" in folder[1:])
    return tuple(
        {unquote(k): None if v == _NULL_PARTITION else unquote(v) for k, v in pairs}.items()
    )
