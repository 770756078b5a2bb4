"""One run at a time for each registry. No kill can leave it locked."""

from __future__ import annotations

import getpass
import socket
import tempfile
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from dlr.data.storage import Location, failing_as
from dlr.errors import Error, RunError
from dlr.nightly.cache import digest

_RENEW_SECONDS, LEASE_SECONDS = 10, 60


@contextmanager
def locked(registry: Location) -> Iterator[Callable[[], None]]:
    """Gives a function that fails if the lock has been lost since."""
    busy = RunError(
        f"another run holds the lock of the registry {registry}; try again when it ends"
    )
    path = Path(registry.path, ".lock")
    if registry.root:
        path = Path(tempfile.gettempdir(), f"dlr-{digest(getpass.getuser(), registry.path)}.lock")
    with failing_as(registry):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(path).acquire(timeout=0)  # the system's own, so it ends with us
        except Timeout:
            raise busy from None
    with held:
        if registry.root:
            with _leased(registry / ".leases", digest(socket.gethostname(), path), busy) as confirm:
                yield confirm
        else:
            yield lambda: None


@contextmanager
def _leased(folder: Location, machine: str, busy: Error) -> Iterator[Callable[[], None]]:
    """Against other machines. Each writes its lease and then looks: of two, at least one sees
    the other. Ages are read on the store's clock. Another lease of this machine is a dead run's.
    """
    mine, done = folder / f"{machine}-{uuid.uuid4().hex}", threading.Event()

    def confirm() -> None:
        mine.write(b"")
        leases = {info.base_name: (info.mtime_ns or 0) / 1e9 for info in folder.children()}
        now = leases.pop(mine.name)
        for name, renewed in leases.items():
            if not name.startswith(machine) and now - renewed < LEASE_SECONDS:
                raise busy
            (folder / name).remove()

    def renew() -> None:
        while not done.wait(_RENEW_SECONDS):
            with suppress(Error):
                mine.write(b"")

    renewer = threading.Thread(target=renew, name="dlr-lease", daemon=True)
    renewer.start()
    try:
        confirm()
        yield confirm
    finally:
        done.set()
        renewer.join()
        with suppress(Error):
            mine.remove()
