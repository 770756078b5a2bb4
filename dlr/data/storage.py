"""Local and object storage behind one small type, with errors in the user's words."""

from __future__ import annotations

import errno
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote

import pyarrow as pa
from pyarrow import fs

from dlr.errors import Error, InputError, RunError, first_line

_SCHEMES = ("s3", "gs", "gcs", "abfs", "abfss")
_S3_OPTIONS = {"endpoint_override", "region", "scheme"}
_VARIABLES = ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_REGION", "AWS_DEFAULT_REGION")
_LOCAL = fs.LocalFileSystem()
_ATTEMPTS = 9  # the pauses between them double, and add up to about 13 seconds
_SECRETS = re.compile(r"(?<=://)[^\s]*@|\?[^\s:]*=\S*")  # user:key@ and ?query


@dataclass(frozen=True)
class Location:
    """A file or folder. Workers make their own connection, with their own credentials."""

    path: str  # as the file system spells it
    root: str = ""  # the URL of its bucket, which may hold credentials; empty when local

    def __str__(self) -> str:
        if self.root:
            return f"{self.root.partition(':')[0]}://{self.path}"
        with suppress(ValueError):
            return str(Path(self.path).relative_to(Path.cwd()))
        return self.path

    __repr__ = __str__

    def __truediv__(self, name: str) -> Location:
        return Location(f"{self.path.rstrip('/')}/{name}", self.root)

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def parent(self) -> Location:
        return Location(self.path.rpartition("/")[0] or "/", self.root)

    @property
    def system(self) -> fs.FileSystem:
        return _connect(self.root)[0] if self.root else _LOCAL

    def info(self) -> fs.FileInfo:
        with failing_as(self):
            return self.system.get_file_info(self.path)

    def exists(self) -> bool:
        return bool(self.info().type != fs.FileType.NotFound)

    def children(self, recursive: bool = False) -> list[fs.FileInfo]:
        selector = fs.FileSelector(self.path, recursive=recursive, allow_not_found=True)
        with failing_as(self):
            return sorted(self.system.get_file_info(selector), key=lambda info: info.path)

    def read(self) -> bytes:
        with failing_as(self), self.system.open_input_stream(self.path, compression=None) as stream:
            return bytes(stream.read())

    def write(self, content: bytes | pa.Buffer) -> None:
        """The file appears whole or not at all."""
        with failing_as(self):
            if self.root:  # an object appears only when its upload completes
                with self.system.open_output_stream(self.path, compression=None) as stream:
                    stream.write(content)
            else:
                with staged(self) as draft:
                    Path(draft.path).write_bytes(content)

    def remove(self) -> None:
        kind = self.info().type
        with failing_as(self):
            if kind == fs.FileType.Directory:
                self.system.delete_dir(self.path)
            elif kind == fs.FileType.File:
                self.system.delete_file(self.path)


def locate(address: str | os.PathLike[str] | Location) -> Location:
    if isinstance(address, Location):
        return address
    text = os.fspath(address)
    scheme, separator, rest = text.partition("://")
    if not separator or scheme == "file":
        local = fs.FileSystem.from_uri(text)[1] if separator else text
        return Location(Path(local).expanduser().resolve().as_posix())
    if scheme not in _SCHEMES:
        raise InputError(f"{scheme}:// is not supported; use a path, s3://, gs:// or abfs://")
    rest, mark, query = rest.partition("?") if re.search(r"\?\w+=", rest) else (rest, "", "")
    user, at, place = rest.rpartition("@") if re.match(r"[^/]*:.*@", rest) else ("", "", rest)
    bucket, _, key = place.partition("/")
    if not bucket:
        raise InputError(f"{scheme}:// needs a bucket, as in {scheme}://bucket/folder")
    root = f"{scheme}://{user.replace('/', '%2F')}{at}{bucket}{mark}{query}"
    with failing_as(Location(place, root)):
        return Location(f"{_connect(root)[1].rstrip('/')}/{key}".strip("/"), root)


def _connect(root: str) -> tuple[fs.FileSystem, str]:
    # A client keeps the endpoint that it was made with, and a notebook may change that.
    return _client(root, tuple(os.environ.get(name) for name in _VARIABLES))


@lru_cache
def _client(root: str, _environment: tuple[str | None, ...]) -> tuple[fs.FileSystem, str]:
    """The clients of all three stores retry passing faults by themselves."""
    if not root.startswith("s3:"):
        system, path = fs.FileSystem.from_uri(root)
        return system, path
    place, _, query = root.partition("://")[2].partition("?")
    given = dict(parse_qsl(query))
    if unknown := sorted(given.keys() - _S3_OPTIONS):
        known = ", ".join(sorted(_S3_OPTIONS))
        raise InputError(f'an s3:// URL has no option "{unknown[0]}"; there are: {known}')
    user, _, bucket = place.rpartition("@")
    options: dict[str, Any] = {
        "endpoint_override": _variable("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"),
        "region": _variable("AWS_REGION", "AWS_DEFAULT_REGION"),
    } | given
    if user:
        key, _, secret = user.partition(":")
        options |= {"access_key": unquote(key), "secret_key": unquote(secret)}
    if not options["endpoint_override"] and not options["region"]:
        options["region"] = fs.resolve_s3_region(bucket)
    retries = fs.AwsDefaultS3RetryStrategy(max_attempts=_ATTEMPTS)
    return fs.S3FileSystem(**options, retry_strategy=retries), bucket


def _variable(*names: str) -> str | None:
    return next(filter(None, map(os.environ.get, names)), None)


def require_bucket(location: Location) -> None:
    """To a listing, a missing bucket looks like an empty folder."""
    bucket = location.path.partition("/")[0]
    if location.root and not Location(bucket, location.root).exists():
        raise RunError(f'{location}: there is no bucket "{bucket}", or no access to it')


def redacted(text: str) -> str:
    return _SECRETS.sub("", text)


def is_storage_fault(error: BaseException) -> bool:
    """Arrow raises OSError for corrupt data too; for these ones, storage is to blame."""
    remote = re.search(r"AWS Error|google::cloud|Azure Error", str(error))
    return isinstance(error, OSError) and bool(error.errno or remote)


@contextmanager
def failing_as(location: Location | str) -> Iterator[None]:
    try:
        yield
    except Error:
        raise
    except (OSError, pa.ArrowException) as error:
        code = getattr(error, "errno", None)
        cause = os.strerror(code) if code else redacted(first_line(error))
        if code == errno.ENOSPC:
            cause = "the disk is full"
        elif "ACCESS_DENIED" in cause or "SIGNATURE" in cause or "INVALID_ACCESS_KEY" in cause:
            cause = "access was denied; check the credentials and their rights"
        elif "NO_SUCH_BUCKET" in cause:
            cause = "there is no such bucket"
        elif "NETWORK_CONNECTION" in cause:
            cause = f"the store can't be reached: {cause.rpartition('operation: ')[2]}"
        raise RunError(f"{location}: {cause}") from None  # the original may quote a credential


@contextmanager
def staged(target: Location) -> Iterator[Location]:
    """A hidden name beside `target` to write a file or folder at; success moves it into place."""
    draft = target.parent / f".{target.name[:100]}.{uuid.uuid4().hex[:8]}.partial"
    try:
        with failing_as(target):
            if not target.root:
                Path(target.parent.path).mkdir(parents=True, exist_ok=True)
            yield draft
            (_publish_objects if target.root else _publish_local)(draft, target)
    finally:
        with suppress(Error):
            draft.remove()


def _publish_local(draft: Location, target: Location) -> None:
    if not os.path.isdir(draft.path):
        with open(draft.path, "rb+") as written:
            os.fsync(written.fileno())
    if os.path.isdir(draft.path) and os.path.isdir(target.path):
        os.rename(target.path, draft.path + ".old")
        os.rename(draft.path, target.path)
        shutil.rmtree(draft.path + ".old")
    else:
        os.replace(draft.path, target.path)


def _publish_objects(draft: Location, target: Location) -> None:
    if draft.info().type == fs.FileType.File:
        target.system.move(draft.path, target.path)
        return
    # Object stores can't rename a folder. _SUCCESS goes first and comes back last.
    (target / "_SUCCESS").remove()
    parts = sorted((info.base_name for info in draft.children()), key="_SUCCESS".__eq__)
    for stale in {info.base_name for info in target.children()} - set(parts):
        (target / stale).remove()
    for name in parts:
        target.system.move((draft / name).path, (target / name).path)
