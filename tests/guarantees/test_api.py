"""What the loopback API gives to programs, browsers and agents."""

import hmac
import http.client
import json
import os
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from nacl.signing import SigningKey

from node.client.connection import Client, NodeUnavailable
from tests.node.server.mcp.support import use


@pytest.fixture(scope="module")
def desk(devices):
    return devices("desk", MEMLANE_MCP_FORGET="1")


def port_of(device):
    return int(device.client.url.rpartition(":")[2])


def send(device, method, path, headers=None, **fields):
    with closing(http.client.HTTPConnection("127.0.0.1", port_of(device), timeout=30)) as link:
        link.request(method, path, json.dumps(fields), headers or {})
        response = link.getresponse()
        return response.status, response.read().decode()


@pytest.mark.skipif(sys.platform != "linux", reason="reads the node's sockets from /proc")
def test_a_new_node_listens_on_loopback_alone_and_so_does_a_restarted_one(desk):
    def listening():
        port, process = port_of(desk), Path(f"/proc/{desk.pid}")
        tables = "".join(path.read_text() for path in process.glob("net/tcp*"))
        sockets = [line.split() for line in tables.splitlines()]
        listeners = [fields[1].split(":") for fields in sockets if fields[3] == "0A"]
        hosts = [int(host, 16) for host, number in listeners if int(number, 16) == port]
        return [socket.inet_ntoa(host.to_bytes(4, sys.byteorder)) for host in hosts]

    assert listening() == ["127.0.0.1"]
    desk.stop()
    assert listening() == ["127.0.0.1"]


def test_only_the_whole_token_is_accepted(desk):
    def status(token):
        return send(desk, "POST", "/v1/status", {"Authorization": f"Bearer {token}"})[0]

    token = desk.client.token
    assert status(token) == 200
    near_misses = [token[:-1], token[1:], f"{token}x", f"{token[:-1]}!", token.swapcase()]
    assert {status(each) for each in near_misses} == {401}


def test_the_nodes_proof_covers_its_port_and_the_clients_nonce(desk):
    nonce = os.urandom(16).hex()
    statement = f"ml1 api {port_of(desk)} {nonce}".encode()
    documented = hmac.new(desk.client.token.encode(), statement, "sha256").hexdigest()
    assert send(desk, "GET", f"/hello?nonce={nonce}") == (200, documented)


def test_a_client_never_asks_for_the_same_proof_twice(tmp_path):
    """Otherwise a program that once heard the answer could pose as the node."""

    def first_line(server):
        with server.accept()[0] as connection, connection.makefile("rb") as lines:
            return lines.readline()

    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor(1) as pool:
        server.settimeout(30)
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        (tmp_path / "node.json").write_text(json.dumps({"pid": 1, "url": url, "token": "token"}))
        asked = [pool.submit(first_line, server) for _ in range(2)]
        for _ in asked:
            with pytest.raises(NodeUnavailable):
                Client(tmp_path)
    first, second = (each.result() for each in asked)
    assert first.startswith(b"GET /hello?nonce=") and first != second


@pytest.fixture
def browser(desk):
    """The headers of a browser that is signed in."""
    signer = SigningKey.generate()
    key, link = bytes(signer.verify_key).hex(), desk.call("web/link")["url"].partition("#link=")[2]
    send(desk, "POST", "/session/enrol", link=link, key=key)
    challenge = json.loads(send(desk, "POST", "/session/challenge")[1])["challenge"]
    signature = signer.sign(f"ml1 web {port_of(desk)} {challenge}".encode()).signature
    headers = {"Memlane-Session": f"{key}.{signature.hex()}"}
    assert send(desk, "POST", "/v1/status", headers)[0] == 200
    return headers


def test_a_browser_gets_no_operation_that_takes_a_path(desk, browser):
    owner = {"Authorization": f"Bearer {desk.client.token}"}
    document = json.loads(send(desk, "GET", "/v1/openapi.json", owner)[1])

    def fields_of(route):
        reference = route["post"]["requestBody"]["content"]["application/json"]["schema"]["$ref"]
        return document["components"]["schemas"][reference.rpartition("/")[2]]["properties"]

    with_paths = {url for url, route in document["paths"].items() if "path" in fields_of(route)}
    with_paths.remove("/v1/blame")  # Its path is looked up in the index, and never on the disk.
    assert with_paths >= {"/v1/backup", "/v1/restore", "/v1/import"}
    statuses = {url: send(desk, "POST", url, browser)[0] for url in with_paths}
    assert statuses == dict.fromkeys(with_paths, 403)


@pytest.fixture(scope="module")
def thread(desk):
    """The ids of a normal shard and of the secret after it. All the secret's text says `sealed`."""
    normal = desk.capture("an open remark", title="safe", thread="talk")
    secret = desk.capture("a sealed body", title="safe", thread="talk", sensitivity="secret")
    desk.call("amend", id=secret, text="a sealed note")
    return normal, secret


def test_an_agent_gets_no_text_of_a_secret_by_any_route(desk, thread):
    normal, secret = thread
    answers = [
        use(desk, "recall", query="safe", private=True),
        use(desk, "timeline", private=True),
        use(desk, "read", ids=[secret], private=True, secret=True),
        use(desk, "read", ids=[normal], context=2, private=True),
        use(desk, "forget", ids=[secret]),
    ]
    for answer in answers:
        assert secret[:12] in answer
        assert "sealed" not in answer


def test_an_agent_cannot_search_a_secret_by_previewing_a_forget(desk, thread):
    assert desk.call("forget", matching="sealed bo")["matched"] == 1
    assert use(desk, "forget", matching="sealed bo") == use(desk, "forget", matching="sealed xy")
