"""The servers that the clients talk to, on loopback."""

import contextlib
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

import tiny
from samples import MODEL


@pytest.fixture(scope="session", autouse=True)
def isolated():
    """The developer's own settings and keys must reach neither the server nor the clients."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("EAR_", "ANTHROPIC_", "OPENAI_")):
                patch.delenv(name)
        for name in ("EAR_EMBEDDER", "EAR_PICKER", "EAR_CHECKER"):
            patch.setenv(name, "none")
        for name in ("no_proxy", "NO_PROXY"):
            patch.setenv(name, f"127.0.0.1,{os.environ.get(name, '')}")
        yield


@contextlib.contextmanager
def serve(*flags, model=MODEL):
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        command = [os.environ["SERVER_BINARY"], "--model", model, "--port", "0", "--data-dir", folder, *flags]
        with log.open("w") as sink, subprocess.Popen(command, stderr=sink) as server:
            try:
                while '"message":"ready"' not in log.read_text():
                    assert server.poll() is None, log.read_text()
                    time.sleep(0.1)
                yield next(json.loads(line)["url"] for line in log.read_text().splitlines() if '"listening"' in line)
            finally:
                server.kill()


@pytest.fixture(scope="session")
def url():
    with serve("--read-budget", "300", "--max-text-bytes", "100000") as url:
        yield url


@pytest.fixture(scope="session")
def impatient_url():
    """A server that gives up on `samples.ENDLESS`."""
    with serve("--request-timeout", "2", "--threads", "1") as url:
        yield url


@pytest.fixture
def tiny_url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    tiny.write(folder)
    with serve("--threads", "1", model=folder) as url:
        yield url
