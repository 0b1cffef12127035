import os
import socket
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest

from lanes.search.model_files import SHA256, TOKENIZER, WEIGHTS
from protocol.errors import MemlaneError
from tests.harness import wait_until
from tests.model import PACKAGE, hiding_the_model, needs_model
from tests.node.tenants.test_tenants import Tenant

WHEEL = "wordllama-0.4.0.post1-cp313-cp313-manylinux2014_x86_64.whl"
CAR, PARAPHRASE = "The mechanic says the car needs a new gearbox", "automobile repair"
FORGED = dict.fromkeys(SHA256, b"not the model")


def write_wheel(path, files):
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as wheel:
        for name, data in files.items():
            wheel.writestr(f"wordllama/{name}", data)
        about = "wordllama-0.4.0.post1.dist-info"
        metadata = "Metadata-Version: 2.1\nName: wordllama\nVersion: 0.4.0.post1\n"
        wheel.writestr(f"{about}/METADATA", metadata)
        wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\n")
    return path


def real_files():
    return {name: (PACKAGE / name).read_bytes() for name in SHA256}


class Index(SimpleHTTPRequestHandler):
    """Serves a folder as a package index. As a proxy, it serves that folder for every host."""

    def do_GET(self):
        self.server.asked.append(self.path)
        self.path = urlsplit(self.path).path
        super().do_GET()

    def log_message(self, *_):
        pass


@pytest.fixture
def index(tmp_path):
    handler = partial(Index, directory=tmp_path / "index")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"
        server.publish = partial(write_wheel, tmp_path / "index/wordllama" / WHEEL)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def closed_port():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{unused.getsockname()[1]}"


@pytest.fixture
def bare(device, tmp_path, index):
    """A running node without the model, whose only package index is the test's own."""
    pip = {"PIP_CONFIG_FILE": os.devnull, "PIP_INDEX_URL": index.url}
    made = device(**hiding_the_model(tmp_path), **pip)
    made.capture(CAR)
    return made


def is_embedded(device):
    status = device.call("status")
    return status["by_meaning"] and not status["unindexed"] + status["unembedded"]


def test_without_the_model_words_work_and_one_line_says_what_adds_it(bare, index):
    found = bare.call("recall", query="what did the mechanic say about the gearbox")
    assert ([hit["body"] for hit in found["hits"]], found["confident"]) == ([CAR], True)
    assert bare.bodies(PARAPHRASE) == []
    status = bare.call("status")
    assert (status["built_in_model"], status["unembedded"], status["problems"]) == (False, 0, [])
    assert bare.call("health")["status"] == "ok"
    for command in ("up", "status", "doctor"):
        assert bare.run(command).stdout.count("memlane model add") == 1
    assert index.asked == []


@needs_model
def test_one_command_adds_the_model_to_the_running_node(bare, index):
    index.publish(real_files())
    pid = bare.pid
    assert bare.json("model", "add")["added"]
    wait_until(lambda: is_embedded(bare))
    assert (bare.bodies(PARAPHRASE), bare.pid) == ([CAR], pid)
    assert "model add" not in bare.run("status").stdout + bare.run("doctor").stdout
    assert not list(bare.home.rglob("*.whl"))

    index.asked.clear()
    bare.stop()
    assert "there already" in bare.run("model", "add").stdout
    assert (bare.bodies(PARAPHRASE), index.asked) == ([CAR], [])


@needs_model
def test_the_operation_downloads_by_itself(bare, index):
    index.publish(real_files())
    assert bare.call("model/add")["added"]
    wait_until(lambda: bare.bodies(PARAPHRASE) == [CAR])


@needs_model
def test_a_tenant_whose_memory_is_open_gets_the_model_too(device, tmp_path):
    server = device(MEMLANE_TENANT_LISTEN="127.0.0.1:0", **hiding_the_model(tmp_path))
    tenant = Tenant(server.call("tenant/add", name="guest"))
    tenant.call("capture", body=CAR)
    assert tenant.call("recall", query=PARAPHRASE)["hits"] == []
    server.call("model/add", path=str(write_wheel(tmp_path / WHEEL, real_files())))
    wait_until(lambda: tenant.call("recall", query=PARAPHRASE)["hits"])


@needs_model
def test_a_wheel_for_windows_serves_offline_and_replaces_damaged_files(bare, index, tmp_path):
    files = real_files()
    files[TOKENIZER] = files[TOKENIZER].replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
    write_wheel(bare.user_home / "saved.whl", files)
    bare.run("model", "add", "saved.whl")
    bare.stop()
    (bare.home / "model" / WEIGHTS).write_bytes(files[WEIGHTS][:1000])
    assert (bare.call("status")["built_in_model"], bare.bodies("gearbox")) == (False, [CAR])
    assert bare.json("model", "add", "saved.whl")["added"]
    wait_until(lambda: bare.bodies(PARAPHRASE) == [CAR])
    assert index.asked == []


@pytest.mark.parametrize("route", ["pip", "uv", "proxy"])
def test_the_download_follows_the_users_settings_and_other_files_are_refused(
    bare, index, closed_port, route
):
    index.publish(FORGED)
    if route == "uv":
        bare.env["UV_DEFAULT_INDEX"] = bare.env.pop("PIP_INDEX_URL")
    if route == "proxy":
        bare.env |= {"PIP_INDEX_URL": closed_port, "http_proxy": index.url}
    done = bare.run("model", "add", check=False)
    assert (done.returncode, "SHA-256" in done.stderr) == (1, True), done.stderr
    assert index.asked[-1].endswith(WHEEL)
    assert not [*bare.home.glob("model"), *bare.home.glob("download-*")]


def test_offline_it_names_the_cause_and_the_way_round(bare, closed_port):
    bare.env["PIP_INDEX_URL"] = closed_port.replace("//", "//ann:hunter2@")
    done = bare.run("model", "add", check=False)
    assert done.returncode == 1
    assert "connection" in done.stderr.lower() and "memlane model add FILE" in done.stderr
    assert "hunter2" not in done.stderr


def test_a_file_that_is_no_such_wheel_is_named_as_such(bare, tmp_path):
    (tmp_path / "page.whl").write_text("<html>Please log in</html>")
    whole = write_wheel(tmp_path / "cut.whl", FORGED)
    whole.write_bytes(whole.read_bytes()[:200])
    for path, cause in [
        (tmp_path / "page.whl", "not a whole wheel"),
        (tmp_path / "cut.whl", "not a whole wheel"),
        (write_wheel(tmp_path / "other.whl", {}), "not a whole wheel"),
        (tmp_path / "absent.whl", "cannot read"),
        (tmp_path, "cannot read"),
        ("relative.whl", "must be absolute"),
    ]:
        with pytest.raises(MemlaneError, match=cause):
            bare.call("model/add", path=str(path))


@needs_model
def test_a_home_moves_between_installs_with_and_without_the_model(device, tmp_path):
    laptop, later = device(), "The doctor prescribed antibiotics for the infection"
    laptop.capture(CAR)
    gone = laptop.capture("The heron runs nightly")
    wait_until(lambda: is_embedded(laptop))
    laptop.stop()

    laptop.env |= hiding_the_model(tmp_path)
    laptop.capture(later)
    laptop.call("forget", ids=[gone], yes=True)
    assert [laptop.bodies(word) for word in ("gearbox", "antibiotics")] == [[CAR], [later]]
    assert laptop.call("doctor")["ok"]
    laptop.stop()

    del laptop.env["PYTHONPATH"]
    wait_until(lambda: is_embedded(laptop))
    assert (laptop.bodies(PARAPHRASE), laptop.bodies("physician medicine")) == ([CAR], [later])
    assert (laptop.bodies("heron"), laptop.call("doctor")["ok"]) == ([], True)


def test_doctor_says_why_a_named_model_did_not_load(device, tmp_path):
    laptop = device(MEMLANE_EMBEDDING_MODEL=str(tmp_path), **hiding_the_model(tmp_path))
    laptop.capture(CAR)
    assert laptop.bodies("new gearbox") == [CAR]
    (fault,) = wait_until(
        lambda: [each for each in laptop.call("doctor")["findings"] if each["level"] == "fault"]
    )
    assert (fault["check"], "did not load" in fault["message"]) == ("model", True)
