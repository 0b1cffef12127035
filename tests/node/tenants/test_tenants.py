import asyncio
import hashlib
import http.client
import json
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor

import pytest
from filelock import FileLock

from lanes.vault import Vault, VaultSettings
from node.client.launcher import node_lock
from node.common.settings import Settings
from node.operations.context import Caller
from node.operations.registry import load_operations
from node.server.certificate import tenant_tls
from node.tenants import memory
from protocol.errors import MemlaneError
from tests.harness import Device
from tests.lanes.vaults import bodies, store

MCP = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}


class Tenant:
    def __init__(self, added):
        self.added, self.token = added, added["token"]
        self.port = int(added["url"].rpartition(":")[2])
        self.tls = ssl.create_default_context(cafile=added["certificate"])
        self.tls.verify_flags |= ssl.VERIFY_X509_STRICT

    def request(self, path, fields=None, method="POST", **headers):
        connection = http.client.HTTPSConnection("127.0.0.1", self.port, context=self.tls)
        headers = MCP | {"Authorization": f"Bearer {self.token}"} | headers
        connection.request(method, path, json.dumps(fields or {}), headers)
        response = connection.getresponse()
        return response.status, response.read().decode()

    def call(self, operation, **fields):
        status, text = self.request(f"/v1/{operation}", fields)
        assert status == 200, text
        return json.loads(text)

    def tool(self, name, **arguments):
        params = {"name": name, "arguments": arguments}
        return self.request(
            "/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        )


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    switched_on = {"MEMLANE_MCP_FORGET": "1", "MEMLANE_EXEC": "1"}
    folder = tmp_path_factory.mktemp("tenants")
    made = Device(folder, "server", MEMLANE_TENANT_LISTEN="127.0.0.1:0", **switched_on)
    yield made
    made.kill()


def test_a_token_reaches_nothing_of_anyone_else_on_any_route(server):
    one, two = (Tenant(server.call("tenant/add", name=name)) for name in ("one", "two"))
    repository = server.user_home / "repository"
    (repository / ".git").mkdir(parents=True)
    (repository / ".git/config").write_text('[remote "origin"]\nurl = git@example.org:ownermark/x')
    (repository / "note.md").write_text("canary ownermark")
    marked = {"body": "canary ownermark", "title": "ownermark", "cwd": str(repository)}
    ids = {"ownermark": server.call("capture", **marked)["id"]}
    server.call("lane/create", lane="ownermark")
    tenants = {"onemark": one, "twomark": two}
    for mark, tenant in tenants.items():
        ids[mark] = tenant.call("capture", body=f"canary {mark}", title=mark)["id"]
        tenant.call("lane/create", lane=mark)

    def attempts(mark, tenant):
        for other in ids.keys() - {mark}:
            guesses = {
                "id": ids[other],
                "ids": [ids[other]],
                "query": "canary",
                "lane": "personal",
                "body": "canary",
                "text": "x",
                "verdict": "wrong",
                "yes": True,
                "cwd": str(repository),
                "path": str(repository / "note.md"),
            }
            for name, operation in load_operations().items():
                fields = {
                    k: v for k, v in guesses.items() if k in operation.request.__struct_fields__
                }
                yield mark, operation.for_tenants, tenant.request, (f"/v1/{name}", fields), {}
            tools = {
                "recall": {"query": "canary"},
                "timeline": {},
                "read": {"ids": [ids[other]]},
                "revise": {"id": ids[other], "action": "retract"},
                "forget": {"ids": [ids[other]]},
                "exec": {"command": f"touch {repository}/ran", "cwd": str(repository)},
            }
            for name, arguments in tools.items():
                yield mark, True, tenant.tool, (name,), arguments

    def attempt(planned):
        mark, is_allowed, send, arguments, options = planned
        status, text = send(*arguments, **options)
        assert status < 500 and (is_allowed or status == 403), (arguments, text)
        assert not any(other in text for other in ids.keys() - {mark}), (arguments, text)
        assert str(server.home) not in text
        return mark in text

    interleaved = [
        a for pair in zip(*map(attempts, tenants, tenants.values()), strict=True) for a in pair
    ]
    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(attempt, interleaved)) >= 20  # each does see its own
    assert not (repository / "ran").exists()
    for mark, call in {"ownermark": server.call, "onemark": one.call, "twomark": two.call}.items():
        assert [event["kind"] for event in call("history", id=ids[mark])["events"]] == ["capture"]
    assert "onemark" in one.tool("recall", query="canary")[1]
    hits = one.call("recall", query="canary", project=str(repository))["hits"]
    assert {hit["domain"].partition("/")[0] for hit in hits} == {"local"}  # not the remote's
    assert server.bodies("canary") == ["canary ownermark"]


def test_each_token_opens_one_port_and_is_stored_only_as_a_hash(server):
    tenant = Tenant(server.json("tenant", "add", "three"))
    assert server.files_holding(tenant.token) == []
    assert tenant.token not in server.run("tenant", "list").stdout
    for token in (server.client.token, "", tenant.token[:-1]):
        assert tenant.request("/v1/status", Authorization=f"Bearer {token}")[0] == 401
    at_owners = server.client.post("/v1/status", b"", {"Authorization": f"Bearer {tenant.token}"})
    assert (at_owners.status, b"token" in server.client.read(at_owners)) == (401, True)
    for path in ("/", "/hello", "/metrics", "/healthz"):
        assert tenant.request(path, method="GET")[0] == 404
    assert tenant.request("/v1/status", Origin="https://example.org")[0] == 403


def test_removing_ends_requests_at_once_and_keeps_the_memory_unless_asked(server, tmp_path):
    tenant = Tenant(server.call("tenant/add", name="leaving"))
    tenant.call("capture", body="left behind")
    file = {"path": str(tmp_path / "backup"), "passphrase": "x", "tenant": "leaving"}
    server.call("backup", **file)
    raw = socket.create_connection(("127.0.0.1", tenant.port), timeout=30)
    with tenant.tls.wrap_socket(raw, server_hostname="localhost") as slow:
        presented = hashlib.sha256(slow.getpeercert(binary_form=True)).digest()
        assert presented.hex(":").upper() == tenant.added["fingerprint"]
        head = f"Host: x\r\nAuthorization: Bearer {tenant.token}\r\nContent-Length: 2"
        slow.sendall(f"POST /v1/export HTTP/1.1\r\n{head}\r\n\r\n{{".encode())
        tenant.call("status")
        server.call("tenant/remove", name="leaving")
        assert slow.recv(1024) == b""
    assert tenant.request("/v1/status")[0] == 401

    again = Tenant(server.call("tenant/add", name="leaving"))
    assert again.call("status")["shards"] == 1 and "earlier tenant" in again.added["warnings"][0]
    server.call("tenant/remove", name="leaving", erase=True)
    assert not (server.home / "tenants/leaving").exists()
    last = Tenant(server.call("tenant/add", name="leaving"))
    server.call("restore", **file)
    assert last.call("status")["shards"] == 1 and server.bodies("left behind") == []


@pytest.mark.parametrize("name", ["", ".", "..", "../x", "/tmp", "a/b", "a\\b", "A", "a\n", "nul"])
def test_a_name_cannot_leave_the_folder(server, name):
    for operation, more in (("tenant/add", {}), ("tenant/remove", {"erase": True})):
        with pytest.raises(MemlaneError, match="a tenant's name"):
            server.call(operation, name=name, **more)


async def test_an_idle_vault_is_closed_and_opened_again_on_demand(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "IDLE_SECONDS", 0)
    folder = tmp_path / "tenants/one"
    rooms = memory.TenantMemory(
        folder, lambda at: Caller(Vault(at, VaultSettings("one")), None, None)
    )
    async with rooms.use() as first:
        await store(first.vault._storage, "kept")
    lock = FileLock(node_lock(folder).lock_file, thread_local=False)
    with await asyncio.to_thread(lock.acquire, 30), pytest.raises(MemlaneError, match="another"):
        async with rooms.use():
            pass
    async with rooms.use() as second:
        assert second is not first and await bodies(second.vault._storage) == {("personal", "kept")}
    await rooms.evict()


def test_the_certificate_lasts_and_may_be_the_users_own(tmp_path):
    made = tenant_tls(tmp_path, Settings(), "127.0.0.1")
    assert tenant_tls(tmp_path, Settings(), "127.0.0.1").fingerprint == made.fingerprint
    own = Settings(
        tenant_certificate=str(made.certificate), tenant_key=f"{tmp_path}/tenant-key.pem"
    )
    assert tenant_tls(tmp_path / "elsewhere", own, "").fingerprint == made.fingerprint
    with pytest.raises(MemlaneError, match="tenant_key"):
        tenant_tls(tmp_path, Settings(tenant_certificate=str(made.certificate)), "")
