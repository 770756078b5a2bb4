"""Ways to act at a known moment of a run, and faults to plant in a new worker."""

import os
import sys
import tempfile
from contextlib import contextmanager

from distributed import get_worker

from dlr import progress

ENDLESS = ["--solver", "gd", "--learning-rate", "1e-6", "--max-passes", "100000000"]


@contextmanager
def during(phase, action, results=0):
    """Runs the action once, in the driver, when so many tasks of the phase have finished."""

    class Cue(progress.Listener):
        left, acted = None, False

        def phase(self, name):
            self.left = results if name == phase else None
            self.advance(0, 0)

        def advance(self, done, total):
            if self.left == 0 and not self.acted:
                self.acted = True
                action()
            elif self.left:
                self.left -= 1

    cue = Cue()
    with progress.reporting_to(cue):
        yield
    assert cue.acted


def worker_of(batch):
    return [get_worker().address]


def other_release():
    from dlr.engine import site

    site.release_of_code = lambda: "0.0.1 (00000000)"


def no_dlr():
    for name in [name for name in sys.modules if name.partition(".")[0] == "dlr"]:
        del sys.modules[name]
    sys.modules["dlr"] = None


def no_data():
    from pyarrow import fs

    from dlr.data.storage import Location

    empty = fs.SubTreeFileSystem(os.path.dirname(__file__), fs.LocalFileSystem())
    Location.system = property(lambda _: empty)


def no_memory():
    from dlr.engine import site

    site._WORKER_SHARE = 0


def full_disk():
    no_memory()
    tempfile.TemporaryFile = lambda **_: open("/dev/full", "w+b")  # noqa: SIM115
