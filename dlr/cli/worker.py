"""What the command's workers have loaded when they are forked. Importing it does the loading."""

import gc
from importlib import import_module

from dlr.cli.main import trim_start

trim_start()
for name in ("dlr.engine.site", "dlr.workflows.train", "dlr.compiled.cache", "scipy.sparse"):
    import_module(name)
gc.freeze()  # a collection would write to every object, and so copy the pages that workers share
