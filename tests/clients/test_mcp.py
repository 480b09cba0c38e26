"""The official MCP client, over HTTP and over stdio."""

import asyncio
import os
import subprocess

import httpx
import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from conftest import serve
from samples import LEASE, MODEL, QUESTION, SENTENCES

CHECKER = "crates/model/tests/parity/fixtures/deberta_checker"
LEASES = [{"collection": "leases"}]


def ear_server(*words):
    return subprocess.run([os.environ["SERVER_BINARY"], *words], check=True, capture_output=True, text=True).stdout


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    """The flags of one that holds a collection."""
    folder = tmp_path_factory.mktemp("mcp")
    (folder / "files").mkdir()
    (folder / "files/lease.txt").write_text(LEASE)
    flags = ["--database-url", f"sqlite://{folder}/ear.sqlite"]
    ear_server("add", folder / "files", "--collection", "leases", "--model", MODEL, *flags)
    return flags


async def use_every_tool(client):
    async def call(name, **arguments):
        result = await client.call_tool(name, arguments)
        assert not result.is_error, result.content
        return result.structured_content

    names = [tool.name for tool in (await client.list_tools()).tools]
    assert names == ["list_documents", "search", "ask", "verify_quotes", "check_claims"]
    listed = await call("list_documents")
    assert (listed["documents"][0]["title"], listed["collections"][0]["name"]) == ("lease.txt", "leases")
    assert SENTENCES[1] in (await call("search", query="deposit", documents=LEASES))["passages"][0]["text"]
    reply = await call("ask", question=QUESTION, documents=LEASES, max_tokens=120)
    assert reply["document_ids"] == [listed["documents"][0]["id"]] and reply["usage"]["completion_tokens"] > 0
    verified = await call("verify_quotes", quotes=[SENTENCES[2], "Pets are allowed."], documents=LEASES)
    assert [quote["match"] for quote in verified["evidence"]] == ["exact", "not_found"]
    checked = await call("check_claims", claims=["The deposit is 750 euros."], documents=LEASES)
    assert checked["claims"][0]["verdict"] == "unsupported"
    refused = await client.call_tool("search", {"query": "deposit"})
    assert refused.is_error and "missing field `documents`" in refused.content[0].text


def test_over_stdio(database):
    async def run():
        words = ["mcp", "--model", MODEL, "--checker", CHECKER, *database]
        server = StdioServerParameters(command=os.environ["SERVER_BINARY"], args=words, env=dict(os.environ))
        async with Client(server) as client:
            await use_every_tool(client)

    asyncio.run(run())


def test_over_http_with_the_apis_keys_and_origins(database):
    async def run(url, key, work):
        async with httpx2.AsyncClient(headers={"Authorization": f"Bearer {key}"}, timeout=600) as http:
            async with Client(streamable_http_client(url, http_client=http)) as client:
                await work(client)

    async def sees_nothing(client):
        assert (await client.call_tool("list_documents", {})).structured_content["documents"] == []
        assert (await client.call_tool("search", {"query": "deposit", "documents": LEASES})).is_error

    with serve("--checker", CHECKER, *database) as url:
        for header in ({"Origin": "https://foreign.example"}, {"Host": "foreign.example"}):
            assert httpx.post(f"{url}/mcp", json={}, headers=header).status_code == 403
        ours, theirs = (ear_server("keys", "create", name, *database).strip() for name in ("ours", "theirs"))
        assert httpx.post(f"{url}/mcp", json={}).status_code == 401
        asyncio.run(run(f"{url}/mcp", ours, use_every_tool))
        asyncio.run(run(f"{url}/mcp", theirs, sees_nothing))
