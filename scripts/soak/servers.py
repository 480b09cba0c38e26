"""Servers on loopback, their databases, and requests to them."""

import http.client
import json
import os
import resource
import socket
import subprocess
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PATIENCE = 600
REAL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("EAR_")}
ENVIRONMENT |= {"EAR_EMBEDDER": "none", "EAR_PICKER": "none", "EAR_CHECKER": "none"}


class Unmet(Exception):
    """A promise that the server did not keep."""


def require(holds: object, what: str) -> None:
    if not holds:
        raise Unmet(what)


def wait_for(what: str, happened: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not happened():
        require(time.monotonic() < deadline, f"waited in vain for {what}")
        time.sleep(0.05)


@dataclass
class Reply:
    status: int
    body: Any
    seconds: float


def call(port: int, method: str, path: str, body: Any = None, headers: dict[str, str] | None = None) -> Reply:
    """The status is 0 if the connection failed."""
    headers = headers or {}
    if body is not None and not isinstance(body, bytes):
        body, headers = json.dumps(body).encode(), {"Content-Type": "application/json", **headers}
    connection, started = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE), time.monotonic()
    try:
        connection.request(method, path, body, headers)
        response = connection.getresponse()
        text = response.read().decode()
    except (OSError, http.client.HTTPException) as error:
        return Reply(0, repr(error), time.monotonic() - started)
    finally:
        connection.close()
    seconds, kind = time.monotonic() - started, response.getheader("Content-Type", "")
    if "ndjson" in kind:
        return Reply(response.status, [json.loads(line) for line in text.split("\n") if line], seconds)
    return Reply(response.status, json.loads(text) if "json" in kind else text, seconds)


def listed(port: int, what: str, headers: dict[str, str] | None = None) -> Iterator[Any]:
    cursor = ""
    while True:
        page = call(port, "GET", f"/v1/{what}?limit=200{cursor}", headers=headers).body
        yield from page["data"]
        if not page["next_cursor"]:
            return
        cursor = f"&cursor={page['next_cursor']}"


class Server:
    """It keeps its port, its folder and its log when it is started again."""

    def __init__(self, command: list[str], folder: Path, address_space: int | None) -> None:
        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            self.port: int = free.getsockname()[1]
        folder.mkdir()
        self.folder, self.address_space = folder, address_space
        self.command = [*command, "--port", str(self.port), "--log-format", "json"]
        self.start()

    def start(self) -> None:
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                self.command, stderr=log, env=ENVIRONMENT | {"EAR_DATA_DIR": str(self.folder)}
            )
        if self.address_space:
            resource.prlimit(self.process.pid, resource.RLIMIT_AS, (self.address_space, self.address_space))

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def is_ready(self) -> bool:
        require(self.process.poll() is None, f"the server ended: {(self.folder / 'log').read_text()[-2000:]}")
        return call(self.port, "GET", "/readyz").status == 200

    def logged(self, message: str) -> list[Any]:
        lines = (self.folder / "log").read_text().splitlines()
        return [json.loads(line) for line in lines if f'"message":"{message}"' in line and line.endswith("}")]

    def status(self, field: str) -> int:
        """A number from /proc, such as VmRSS in KiB."""
        lines = Path(f"/proc/{self.process.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(f"{field}:"))


@dataclass
class Bench:
    binary: Path
    tiny_model: Path
    folder: Path
    cleanup: ExitStack

    def sqlite(self) -> str:
        return f"sqlite://{self.folder}/{uuid.uuid4().hex}.sqlite"

    def postgres(self) -> str:
        server, name = os.environ.get("POSTGRES_URL"), f"soak_{uuid.uuid4().hex}"
        if not server:
            raise SystemExit("POSTGRES_URL is not set; run this under scripts/with-postgres.sh")
        subprocess.run(["createdb", "--maintenance-db", f"{server}/postgres", name], check=True)
        return f"{server}/{name}"

    def key(self, database: str, name: str, *flags: str) -> dict[str, str]:
        """Its header."""
        command = [str(self.binary), "keys", "create", name, "--database-url", database, *flags]
        made = subprocess.run(command, check=True, capture_output=True, text=True, env=ENVIRONMENT)
        return {"Authorization": f"Bearer {made.stdout.strip()}"}

    def serve(
        self,
        database: str,
        model: object,
        flags: str = "",
        address_space: int | None = None,
        wrapper: Sequence[str] = (),
    ) -> Server:
        """`wrapper` is a command that ends by becoming the server."""
        command = [*wrapper, str(self.binary), "--model", str(model), "--database-url", database, *flags.split()]
        server = Server(command, self.folder / uuid.uuid4().hex, address_space)
        self.cleanup.callback(server.kill)
        wait_for("the server", server.is_ready)
        return server
