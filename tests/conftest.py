import gc
import json
import os
import shutil
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import jsonschema
import pytest
from hypothesis import Phase, settings
from referencing import Registry, Resource

PHASES = [Phase.explicit, Phase.generate]  # shrinking a failure can take many minutes
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None, phases=PHASES)
settings.load_profile("seeded")
SLOWEST = ("test_ray", "test_paper_command", "test_serve_durability", "test_docs", "test_nightly", "test_serve_page")


def pytest_collection_modifyitems(items):
    """The slowest files start first, so that no worker is left alone with one at the end."""
    items.sort(key=lambda item: item.path.stem not in SLOWEST)


def pytest_collection_finish():
    """Or the collector would scan torch, pandas and the rest again and again."""
    gc.freeze()
    gc.set_threshold(100_000)


@pytest.fixture(scope="session")
def shared():
    """The folder of real data: $LEERY_SHARED, or `shared` beside the repository."""
    folder = Path(os.environ.get("LEERY_SHARED", Path(__file__).parents[2] / "shared"))
    if not folder.is_dir():
        pytest.skip(f"no real data at {folder}; set LEERY_SHARED")
    return folder


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=lambda word: pytest.fail(f"{word} is not strict JSON"))


@pytest.fixture
def cli(capsys):
    """Run the command in this process: cli("audit", path, "--json")."""
    from leery.cli import main

    def run(*args):
        with pytest.raises(SystemExit) as stop:
            main([str(arg) for arg in args])
        return Run(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def check_schema():
    """Hold a record to a published schema: check_schema(record, "audit")."""

    def published(file):
        return Resource.from_contents(json.loads((files("leery") / "schemas" / file).read_text()))

    def check(record, name):
        plain = json.loads(json.dumps(record, allow_nan=False))
        jsonschema.validate(plain, published(f"{name}.json").contents, registry=Registry(retrieve=published))

    return check


@pytest.fixture
def browse():
    """`with browse(url) as page`, in headless Chromium. Script errors and foreign requests fail the test."""
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if chromium is None:
        pytest.skip("no Chromium on PATH")

    @contextmanager
    def visit(url):
        faults = []

        def allow_own(route):
            if route.request.url.startswith(url):
                route.continue_()
            else:
                faults.append(f"request to {route.request.url}")
                route.abort()

        with sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=chromium).new_page()
            page.on("pageerror", lambda error: faults.append(str(error)))
            page.on("console", lambda message: message.type == "error" and faults.append(message.text))
            page.route("**/*", allow_own)
            page.goto(url)
            yield page
        assert faults == []

    return visit
