import http.client
import re
import socket

from node.server.metrics import Timings, family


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
