"""The rules of links and sessions, over HTTP."""

import http.client
import json
from contextlib import closing

import pytest
from nacl.signing import SigningKey

from node.operations.registry import load_operations
from node.server.web import OPERATIONS
from node.web.browsers import LINK_SECONDS, MOST_BROWSERS, SESSION_SECONDS, Browsers
from protocol.errors import NotAllowed


def port_of(device):
    return int(device.client.url.rpartition(":")[2])


def send(device, path, fields=None, method="POST", **headers):
    with closing(http.client.HTTPConnection("127.0.0.1", port_of(device))) as connection:
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        connection.request(method, path, json.dumps(fields or {}), headers)
        response = connection.getresponse()
        response.body = response.read()
        return response


class Visitor:
    """What the page's session.js does."""

    def __init__(self):
        self.signer = SigningKey.generate()
        self.key = bytes(self.signer.verify_key).hex()

    def enrol(self, device, url=None, **fields):
        code = (url or device.call("web/link")["url"]).partition("#link=")[2]
        return send(device, "/session/enrol", {"link": code, "key": self.key, **fields}).status

    def sign(self, port, challenge):
        signed = self.signer.sign(f"ml1 web {port} {challenge}".encode())
        return f"{self.key}.{signed.signature.hex()}"

    def session(self, device, port=None):
        challenge = json.loads(send(device, "/session/challenge").body)["challenge"]
        return self.sign(port or port_of(device), challenge)


def status_with(device, session):
    return send(device, "/v1/status", Memlane_Session=session).status


@pytest.fixture(scope="module")
def session(laptop):
    visitor = Visitor()
    visitor.enrol(laptop)
    return visitor.session(laptop)


def test_a_link_works_once_and_holds_no_token(laptop):
    url = laptop.run("ui", "--no-open").stdout.strip()
    assert url.startswith(f"{laptop.client.url}/#link=")
    assert laptop.client.token not in url
    first, second = Visitor(), Visitor()
    assert (first.enrol(laptop, url), second.enrol(laptop, url)) == (200, 403)
    assert status_with(laptop, first.session(laptop)) == 200
    assert status_with(laptop, second.session(laptop)) == 401
    assert laptop.files_holding(url.partition("=")[2]) == []


@pytest.mark.posix("its browser is a shell script")
def test_ui_opens_the_browser_unless_asked_for_json(laptop, tmp_path, monkeypatch):
    opened, browser = tmp_path / "opened", tmp_path / "browser"
    browser.write_text(f'#!/bin/sh\necho "$1" > "{opened}"\n')
    browser.chmod(0o700)
    assert "#link=" in laptop.run("ui").stdout  # there is no display
    monkeypatch.setitem(laptop.env, "BROWSER", str(browser))
    assert Visitor().enrol(laptop, laptop.json("ui")["url"]) == 200
    assert not opened.exists()
    assert "#link=" not in laptop.run("ui").stdout
    assert Visitor().enrol(laptop, opened.read_text().strip()) == 200


def test_a_malformed_key_does_not_use_the_link_up(laptop):
    url = laptop.call("web/link")["url"]
    assert Visitor().enrol(laptop, url, key="nonsense") == 400
    assert Visitor().enrol(laptop, url) == 200


def test_only_the_right_signature_for_this_port_is_a_session(laptop):
    visitor, other = Visitor(), Visitor()
    visitor.enrol(laptop)
    other.key = visitor.key
    wrong = [visitor.session(laptop, port=1), other.session(laptop), visitor.key]
    wrong += [f"{visitor.key}.zz", f"{visitor.key}.é", ".", laptop.client.token]
    assert {status_with(laptop, each) for each in wrong} == {401}
    as_token = f"Bearer {visitor.session(laptop)}"
    assert send(laptop, "/v1/status", Authorization=as_token).status == 401


def test_a_new_key_replaces_the_browsers_last(laptop):
    old, new = Visitor(), Visitor()
    old.enrol(laptop)
    new.enrol(laptop, replaces=old.key)
    assert [status_with(laptop, each.session(laptop)) for each in (old, new)] == [401, 200]


def test_a_session_reaches_only_the_apps_operations(laptop, session):
    others = set(load_operations()) - OPERATIONS
    assert set(load_operations()) >= OPERATIONS
    assert others >= {"import", "export", "down", "web/link"}
    for path in ["/mcp", "/v1/exec", "/v1/status/../down", *(f"/v1/{name}" for name in others)]:
        assert send(laptop, path, Memlane_Session=session).status == 403, path


@pytest.mark.parametrize("field", ["cwd", "project"])
def test_a_session_cannot_name_a_folder(laptop, session, tmp_path, field):
    asked = {"query": "anything", field: str(tmp_path)}
    assert send(laptop, "/v1/recall", asked, Memlane_Session=session).status == 403
    at_home = asked | {field: "~/shop"}
    assert send(laptop, "/v1/recall", at_home, Memlane_Session=session).status == 403
    assert laptop.call("recall", **asked)["hits"] == []


@pytest.mark.parametrize("path", ["/", "/session/challenge", "/v1/status"])
def test_other_hosts_and_origins_are_refused(laptop, session, path):
    def status(**headers):
        method = "GET" if path == "/" else "POST"
        return send(laptop, path, method=method, Memlane_Session=session, **headers).status

    assert status(Origin=laptop.client.url) == 200
    assert status(Host=f"rebound.example:{port_of(laptop)}") == 403
    for origin in ("null", "https://site.example", "http://127.0.0.1:1"):
        assert status(Origin=origin) == 403


def test_only_the_apps_files_are_open(laptop):
    for path in ("/app/../routes.py", "/app/%2e%2e/routes.py", "/app/js", "/v1/openapi.json"):
        assert send(laptop, path, method="GET").status in (401, 404), path
    assert send(laptop, "/v1/status").status == 401


def test_answers_carry_the_policy_and_are_never_stored(laptop, session):
    answers = [send(laptop, "/", method="GET"), send(laptop, "/v1/status", Memlane_Session=session)]
    for answer in answers:
        policy = answer.headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and "require-trusted-types-for" in policy
        assert "unsafe" not in policy
        assert answer.headers["Cache-Control"] == "no-store"
        assert "Set-Cookie" not in answer.headers
        assert laptop.client.token.encode() not in answer.body


def test_a_key_outlives_a_restart_until_signed_out_and_a_session_does_not(device):
    node, visitor = device(), Visitor()
    visitor.enrol(node)
    before = visitor.session(node)
    node.stop()
    assert (status_with(node, before), status_with(node, visitor.session(node))) == (401, 200)
    unused = node.call("web/link")["url"]
    assert node.json("ui", "--sign-out") == {"signed_out": 1}
    assert status_with(node, visitor.session(node)) == 401
    assert visitor.enrol(node, unused) == 403


def test_links_and_keys_expire(tmp_path):
    now, visitor = 0, Visitor()
    browsers = Browsers(tmp_path / "browsers.json", lambda: now)
    (late, _), (timely, _) = browsers.new_link(), browsers.new_link()
    browsers.enrol(timely, visitor.key)
    now = LINK_SECONDS
    with pytest.raises(NotAllowed):
        browsers.enrol(late, Visitor().key)
    assert browsers.accepts(visitor.sign(80, browsers.challenge), 80)
    now = SESSION_SECONDS
    assert not browsers.accepts(visitor.sign(80, browsers.challenge), 80)


def test_the_oldest_browser_makes_room_and_a_broken_file_signs_nobody_in(tmp_path):
    (tmp_path / "browsers.json").write_text("{broken")
    browsers = Browsers(tmp_path / "browsers.json")
    visitors = [Visitor() for _ in range(MOST_BROWSERS + 1)]
    for visitor in visitors:
        browsers.enrol(browsers.new_link()[0], visitor.key)
    accepted = [browsers.accepts(each.sign(80, browsers.challenge), 80) for each in visitors]
    assert accepted == [False] + [True] * MOST_BROWSERS
