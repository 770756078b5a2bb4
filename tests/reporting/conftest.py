import os
import shutil
from functools import partial

import pytest

from tests.reporting import databases


def require(found, program):
    if not found:
        stop = pytest.fail if os.environ.get("DLR_REQUIRE_PROGRAMS") else pytest.skip
        stop(f"{program} is not installed")


@pytest.fixture(scope="session")
def postgres():
    require(databases.initdb(), "PostgreSQL")
    with databases.serving_postgres() as address:
        yield address


@pytest.fixture(params=["duckdb", "sqlite", "postgres"])
def dialect(request):
    return request.param


@pytest.fixture
def database(request, dialect):
    run = getattr(databases, f"on_{dialect}")
    return partial(run, request.getfixturevalue("postgres")) if dialect == "postgres" else run


@pytest.fixture(scope="module")
def browser():
    require(shutil.which("chromium"), "Chromium")
    from playwright.sync_api import sync_playwright

    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic", "--no-first-run", *quiet]
        running = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        yield running
        running.close()
