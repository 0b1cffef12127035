import http.client
import json
import re
import shutil
import socket

import pytest

from node.server.metrics import Timings, family
from protocol.errors import MemlaneError
from tests.harness import wait_until


def get(port, path):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
    connection.request("GET", path)
    response = connection.getresponse()
    return response.status, response.read().decode()


def test_the_port_gives_health_and_totals_and_nothing_else(device):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        server = device("attic", MEMLANE_METRICS_LISTEN="127.0.0.1:0")
        assert server.run("service", "check", check=False).returncode == 1 and not server.pid
        server.call("lane/create", lane="merger")
        server.capture("the body", title="heading", lane="merger")
        port = int(re.search(r"metrics at \S+:(\d+)", (server.home / "node.log").read_text())[1])

        assert get(port, "/healthz") == (200, '{"status":"ok","failing":[]}')
        assert server.run("service", "check").stdout == "ok\n"
        status, text = get(port, "/metrics")
        assert status == 200 and {"memlane_shards 1", "memlane_lanes 2"} <= {*text.splitlines()}
        assert 'memlane_operations_total{operation="capture",outcome="ok"} 1\n' in text
        assert not re.search("merger|heading|the body|attic|personal", text)
        assert [get(port, path)[0] for path in ("/v1/status", "/mcp", "/hello")] == [404] * 3

        server.stop()
        server.env["MEMLANE_TENANT_LISTEN"] = f"127.0.0.1:{taken.getsockname()[1]}"
        server.env["MEMLANE_METRICS_LISTEN"] = f"127.0.0.1:{port}"
        assert "already in use" in server.call("status")["problems"][0]
        assert get(port, "/healthz") == (503, '{"status":"failing","failing":["tenant_listen"]}')


def test_labels_are_escaped():
    *_, line = family("x", "gauge", "About.", [("", {"label": 'a"b\\c\nd'}, 1)])
    assert line == 'x{label="a\\"b\\\\c\\nd"} 1\n'


def test_buckets_are_cumulative_and_include_their_bound():
    timings = Timings()
    for seconds in (0.005, 0.25, 100):
        timings.record("recall", True, seconds)
    values = {labels.get("le", suffix): value for suffix, labels, value in timings.histogram()}
    assert [values[key] for key in ("0.005", "0.1", "0.25", "30.0", "+Inf")] == [1, 1, 2, 2, 3]
    assert (values["_count"], values["_sum"]) == (3, 100.255)


def health(device):
    request = http.client.HTTPConnection(device.client.url.removeprefix("http://"), timeout=30)
    request.request("GET", "/healthz", headers={"Authorization": f"Bearer {device.client.token}"})
    response = request.getresponse()
    return response.status, json.loads(response.read())


def faults(device):
    return [f["message"] for f in device.call("doctor")["findings"] if f["level"] == "fault"]


def test_a_part_that_is_not_vital_is_listed_everywhere_and_is_no_503(device):
    server = device()
    server.call("status")
    (server.home / "peers.json").mkdir()
    with socket.socket() as unused, pytest.raises(MemlaneError):
        unused.bind(("127.0.0.1", 0))
        server.call("peer/add", address=f"127.0.0.1:{unused.getsockname()[1]}")
    assert "peers.json" in wait_until(lambda: server.call("status")["problems"])[0]
    assert health(server) == (200, {"status": "degraded", "failing": ["addresses"]})
    assert ["peers.json" in fault for fault in faults(server)] == [True]
    checked = server.run("service", "check")
    assert checked.stdout == "degraded\n" and "addresses" in checked.stderr
    (server.home / "peers.json").rmdir()
    # The peer is still absent, which is no fault.
    assert wait_until(lambda: health(server) == (200, {"status": "ok", "failing": []}))


def test_a_port_that_was_in_use_opens_once_it_is_free(device):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        server = device(MEMLANE_METRICS_LISTEN=f"127.0.0.1:{port}")
        assert health(server) == (503, {"status": "failing", "failing": ["metrics_listen"]})
    wait_until(lambda: not server.call("status")["problems"])
    assert get(port, "/healthz")[0] == 200


def test_the_owner_hears_of_a_tenant_whose_memory_does_not_open(device, tmp_path):
    server = device(MEMLANE_TENANT_LISTEN="127.0.0.1:0")
    server.call("tenant/add", name="guest")
    (server.home / "tenants/guest").mkdir(parents=True)
    (server.home / "tenants/guest/keys").write_text("not a key file")
    backup = {"tenant": "guest", "path": str(tmp_path / "backup"), "passphrase": "words"}
    with pytest.raises(MemlaneError):
        server.call("backup", **backup)
    [problem] = server.call("status")["problems"]
    assert problem.startswith("tenant guest: ") and "keys" in problem
    assert health(server) == (200, {"status": "degraded", "failing": ["tenants"]})
    assert any(fault.startswith("tenant guest") for fault in faults(server))
    shutil.rmtree(server.home / "tenants/guest")
    server.call("backup", **backup)
    assert server.call("status")["problems"] == []
