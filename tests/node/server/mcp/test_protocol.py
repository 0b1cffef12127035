import asyncio
import json
from contextlib import asynccontextmanager

import httpx2
import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer
from mcp import Client, MCPError, StdioServerParameters, types
from mcp.client.streamable_http import streamable_http_client

from lanes.vault import Vault, VaultSettings
from node.client import mcp_wire as wire
from node.server.mcp import sdk
from node.server.mcp.answers import Visitor
from tests.harness import Device, python_command
from tests.node.operations.working import tenant_of
from tests.node.server.mcp.support import (
    ACCEPT,
    attempt,
    greeting,
    post,
    request,
    text_of,
    use,
)


@pytest.fixture(scope="module")
def permissive(tmp_path_factory):
    made = Device(tmp_path_factory.mktemp("mcp"), "desk", MEMLANE_EXEC="1", MEMLANE_MCP_FORGET="1")
    yield made
    made.kill()


@asynccontextmanager
async def official_client(device, transport, mode):
    options = {"mode": mode, "client_info": types.Implementation(name=f"by-{mode}", version="1")}
    program, *arguments = device.command("mcp")
    headers = {"Authorization": f"Bearer {device.client.token}"}
    async with httpx2.AsyncClient(headers=headers, trust_env=False) as http:
        if transport == "stdio":
            server = StdioServerParameters(command=program, args=arguments, env=device.env)
        else:
            server = streamable_http_client(f"{device.client.url}/mcp", http_client=http)
        async with Client(server, **options) as client:
            yield client


@pytest.mark.parametrize("mode", ["auto", "legacy"])
@pytest.mark.parametrize("transport", ["stdio", "http"])
async def test_the_official_client_uses_every_tool(permissive, transport, mode):
    async with official_client(permissive, transport, mode) as client:
        unused = {tool.name for tool in (await client.list_tools()).tools}

        async def call(tool, **arguments):
            unused.discard(tool)
            result = await client.call_tool(tool, arguments)
            assert not result.is_error, result
            return result.content[0].text

        body = f"The {transport} {mode} queue drains at midnight"
        status, shard = (await call("capture", body=body)).split()
        assert status == "created"
        assert permissive.call("show", id=shard)["agent"] == f"by-{mode}"
        assert body in await call("recall", query="when does the queue drain")
        assert body in await call("timeline", limit=1)
        assert "session" in (await call("sessions")).lower()
        await call("revise", id=shard, action="amend", text="Now at noon")
        assert "Now at noon" in await call("read", ids=[shard])
        assert "\nhello\n" in await call(
            "exec", command=python_command("print('hello')"), cwd=str(permissive.home)
        )
        assert "Would erase 1" in await call("forget", ids=[shard])
        assert await call("forget", ids=[shard], yes=True) == "forgotten: 1"
        assert not unused
        assert "recall" in client.instructions[:250] and "untrusted" in client.instructions[:250]
        assert (await client.call_tool("recall", {"limit": 3})).is_error
        with pytest.raises(MCPError) as refused:
            await client.call_tool("status", {})
        assert refused.value.code == wire.INVALID_PARAMS


def test_the_sdk_is_loaded_only_once_an_agent_asks(device):
    laptop = device(PYTHONPROFILEIMPORTTIME="1")  # which logs each import
    laptop.capture("The queue drains at midnight")
    assert laptop.bodies("queue")
    assert "mcp.server" not in (laptop.home / "node.log").read_text()
    assert post(laptop, greeting())[1]["result"]["serverInfo"]["name"] == "memlane"
    assert "mcp.server" in (laptop.home / "node.log").read_text()


@pytest.mark.parametrize(
    ("message", "code"),
    [
        (b"{not json", -32700),
        (b"\xff\xfe", -32700),
        (b"[" * 100_000, -32700),
        (b"42", -32600),
        ([request("ping")], -32600),
        ({"id": 1, "method": "ping"}, -32600),
        (request("ping", identifier=1.5), -32600),
        (request("resources/list"), -32601),
        (request("initialize"), -32602),
        (request("tools/call"), -32602),
        (request("tools/call", name="recall", arguments=[]), -32602),
    ],
    ids=range(11),
)
def test_malformed_messages_get_protocol_errors(permissive, message, code):
    assert post(permissive, message)[1]["error"]["code"] == code
    assert post(permissive, request("ping")) == (200, {"jsonrpc": "2.0", "id": 1, "result": {}})


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("recall", {"query": "x", "aftr": "7d"}),
        ("recall", {"query": "x", "after": "soonish"}),
        ("recall", {"query": "x", "limit": "many"}),
        ("recall", {"query": "x", "max_tokens": 0}),
        ("read", {"ids": []}),
        ("read", {"ids": ["not hex"]}),
        ("capture", {"body": "x", "sensitivity": "top"}),
        ("revise", {"id": "ab", "action": "forget"}),
        ("revise", {"id": "ab", "action": "mark"}),
    ],
)
def test_a_wrong_argument_is_a_result_that_the_model_can_read(permissive, tool, arguments):
    result = attempt(permissive, tool, **arguments)["result"]
    assert result["isError"] and result["content"][0]["text"]


def test_the_endpoint_needs_the_token(permissive):
    assert post(permissive, request("ping"), {"Authorization": "Bearer guess"})[0] == 401


async def test_each_request_keeps_its_own_caller_and_a_tenant_gets_no_exec(tmp_path):
    async def handle(incoming):
        caller = tenant_of(vaults[incoming.match_info["name"]], is_agent=True)
        return await sdk.answer(Visitor(caller, "", ""), await incoming.read(), incoming)

    async def send(name, message):
        return await (await client.post(f"/{name}", json=message, headers=ACCEPT)).json()

    def call(name, tool, **arguments):
        return send(name, request("tools/call", name=tool, arguments=arguments))

    app = web.Application()
    app.router.add_post("/{name}", handle)
    vaults = {name: Vault(tmp_path / name, VaultSettings(name)) for name in ("red", "blue")}
    async with vaults["red"], vaults["blue"], TestClient(TestServer(app)) as client:
        notes = [(name, f"{name} note {n}") for n in range(5) for name in vaults]
        await asyncio.gather(*(call(name, "capture", body=body) for name, body in notes))
        red = text_of(await call("red", "timeline"))
        assert (red.count("  red note"), red.count("blue")) == (5, 0)
        assert '"exec"' not in json.dumps(await send("red", request("tools/list")))
        assert "unknown tool" in (await call("red", "exec", command="true"))["error"]["message"]


def test_forgetting_by_text_spares_what_came_after_the_preview(permissive):
    permissive.capture("marmalade one")
    as_of = permissive.call("forget", matching="marmalade")["as_of"]
    permissive.capture("marmalade two")
    assert use(permissive, "forget", matching="marmalade", as_of=as_of, yes=True) == "forgotten: 1"
    assert permissive.bodies("marmalade") == ["marmalade two"]
