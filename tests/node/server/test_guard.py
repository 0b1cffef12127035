import http.client
import json
import socket
import threading

import pytest

from node.client.connection import Client, NodeUnavailable
from protocol.errors import MemlaneError


def request(laptop, path="/v1/status", body=b"{}", method="POST", **headers):
    connection = http.client.HTTPConnection(laptop.client.url.removeprefix("http://"))
    sent = {"Authorization": f"Bearer {laptop.client.token}"} | headers
    connection.request(method, path, body, {name: text for name, text in sent.items() if text})
    response = connection.getresponse()
    return response.status, json.loads(response.read())


def test_the_token_is_enough(laptop):
    status, answer = request(laptop)
    assert (status, answer["lanes"][0]["name"]) == (200, "personal")


@pytest.mark.parametrize("authorization", ["", "Bearer ", "Bearer wrong", "Basic abc", "Bearer é"])
@pytest.mark.parametrize("path", ["/v1/status", "/v1/export", "/mcp"])
def test_nothing_is_served_without_the_token(laptop, authorization, path):
    assert request(laptop, path, Authorization=authorization)[0] == 401


@pytest.mark.parametrize(
    "host", ["rebound.example", "127.0.0.1", "localhost:1", "127.0.0.1.example"]
)
def test_other_host_names_are_refused(laptop, host):
    assert request(laptop, Host=host)[0] == 403


@pytest.mark.parametrize("origin", ["https://site.example", "null", "http://127.0.0.1:1"])
def test_other_origins_are_refused(laptop, origin):
    assert request(laptop, Origin=origin)[0] == 403


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"{", "not valid JSON"),
        (b'{"query": "\xff"}', "not valid JSON"),
        (b"[" * 100_000, "not valid JSON"),
        (b"[]", "JSON object"),
        (b"{}", "query"),
        (b'{"query": "x", "lnae": "team"}', "lnae"),
        (b'{"query": "x", "limit": 0}', "limit"),
        (b'{"query": "x", "as_of": "soon"}', "soon"),
    ],
)
def test_a_bad_request_names_its_fault(laptop, body, cause):
    status, answer = request(laptop, "/v1/recall", body)
    assert status == 400
    assert cause in answer["error"]


def test_an_oversized_request_is_refused(laptop):
    status, answer = request(laptop, "/v1/capture", b" " * (17 << 20))
    assert (status, "at most" in answer["error"]) == (413, True)


def test_an_unknown_operation_is_not_found(laptop):
    with pytest.raises(MemlaneError, match="no operation"):
        laptop.call("remember")


def test_openapi_describes_every_operation_with_its_fields(laptop):
    _, document = request(laptop, "/v1/openapi.json", None, "GET")
    recall = document["paths"]["/v1/recall"]["post"]
    name = recall["requestBody"]["content"]["application/json"]["schema"]["$ref"].split("/")[-1]
    schema = document["components"]["schemas"][name]
    assert schema["required"] == ["query"]
    assert {"as_of", "before", "lane", "tags"} <= schema["properties"].keys()
    assert {"/v1/capture", "/v1/export", "/v1/lane/revoke"} <= document["paths"].keys()


def test_a_squatter_on_the_port_is_sent_no_token(tmp_path):
    heard = []
    with socket.create_server(("127.0.0.1", 0)) as squatter:

        def answer():
            with squatter.accept()[0] as connection:
                heard.append(connection.recv(4096))
                connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 64\r\n\r\n" + b"0" * 64)
                heard.append(connection.recv(4096))

        thread = threading.Thread(target=answer)
        thread.start()
        url = f"http://127.0.0.1:{squatter.getsockname()[1]}"
        (tmp_path / "node.json").write_text(json.dumps({"pid": 1, "url": url, "token": "precious"}))
        with pytest.raises(NodeUnavailable, match="not this home's node"):
            Client(tmp_path)
        thread.join()
    assert b"precious" not in b"".join(heard)
    assert heard[1] == b""
