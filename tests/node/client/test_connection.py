"""The client against a scripted server that knows the token and then misbehaves."""

import json
import re
import socket
import subprocess
import sys
import threading

import pytest

from node.client.connection import Client, NodeUnavailable, token_proof

OK = b"HTTP/1.1 200 OK\r\n"


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as listening:
        yield listening


def client_that_is_told(reply, listener, home):
    """The server proves itself, answers one request with `reply`, and hangs up."""
    port = listener.getsockname()[1]

    def serve():
        with listener.accept()[0] as connection:
            nonce = re.search(r"nonce=(\w+)", connection.recv(4096).decode())[1]
            proof = token_proof("precious", nonce, port).encode()
            connection.sendall(OK + b"Content-Length: 64\r\n\r\n" + proof)
            request = b""
            while not request.endswith(b"{}") and (more := connection.recv(4096)):
                request += more
            connection.sendall(reply)

    threading.Thread(target=serve, daemon=True).start()
    info = {"pid": 1, "url": f"http://127.0.0.1:{port}", "token": "precious"}
    (home / "node.json").write_text(json.dumps(info))
    return Client(home, timeout=5)


@pytest.mark.parametrize("header", [b"", b"Connection: close\r\n"])
def test_a_client_never_opens_a_second_connection(listener, tmp_path, header):
    client = client_that_is_told(OK + header + b"Content-Length: 1\r\n\r\n7", listener, tmp_path)
    assert client.call("status") == 7
    for _ in range(3):
        with pytest.raises(NodeUnavailable):
            client.call("status")
    listener.setblocking(False)
    with pytest.raises(BlockingIOError):
        listener.accept()


@pytest.mark.parametrize("receive", [Client.read, lambda *both: list(Client.pieces(*both))])
@pytest.mark.parametrize(
    "rest",
    [
        b"Content-Length: 9\r\n\r\nhalf",
        b"Transfer-Encoding: chunked\r\n\r\n9\r\nhalf",
        b"Transfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n",
    ],
)
def test_an_answer_that_is_cut_short_is_an_error(listener, tmp_path, rest, receive):
    client = client_that_is_told(OK + rest, listener, tmp_path)
    with pytest.raises(NodeUnavailable, match="stopped answering"):
        receive(client, client.open("export"))


def test_the_client_imports_nothing_heavy():
    script = "import sys, node.client.shim, node.client.hook, node.cli.finding; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert not loaded & {"numpy", "aiohttp", "nacl", "sqlcipher3", "mcp", "filelock", "asyncio"}
