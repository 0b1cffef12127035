import json
import shutil

import pytest

from lanes.search.types import Tally
from lanes.shards.rules import FINGERPRINT, Change, ProjectRules
from node.common.projects import Folder, Projects
from node.operations.directory import Directory
from protocol.errors import MemlaneError
from tests.node.common.test_projects import repository
from tests.node.operations.working import configure, say, stored


@pytest.fixture
def laptop(device):
    return device(MEMLANE_WATCH="0")


def listed(device):
    return {each["domain"]: each["shards"] for each in device.json("project", "list")["projects"]}


def test_two_folders_of_one_name_are_two_projects_until_they_are_aliased(laptop):
    a, b = (str(repository(laptop.user_home / client / "api")) for client in "ab")
    laptop.capture("margin", cwd=a)
    say(laptop, "roadmap", b)
    laptop.call("scan")
    assert "margin" not in laptop.call("session_start", cwd=b)["text"]
    assert (stored(laptop, project=a), stored(laptop, project=b)) == (["margin"], ["roadmap"])
    assert stored(laptop, project="api") == stored(laptop, domain="local/api") == stored(laptop)
    with pytest.raises(MemlaneError, match=r"api names 2 projects: .*/a/api"):
        laptop.call("project/exclude", project="api")
    before = listed(laptop)
    joined = laptop.json("project", "alias", a, b)["domain"]
    assert listed(laptop) == {joined: 2}
    assert "margin" in laptop.call("session_start", cwd=b)["text"]
    [old] = before.keys() - {joined}
    laptop.run("project", "alias", old, old)
    assert listed(laptop) == before
    laptop.call("forget", project=".", cwd=b, yes=True)
    assert stored(laptop) == ["margin"]


def test_a_project_keeps_its_shards_and_its_exclusion_under_a_new_remote(laptop):
    folder = repository(laptop.user_home / "shop")
    laptop.capture("early", cwd=str(folder))
    laptop.call("project/exclude", project=".", cwd=str(folder))
    for name in ("store", "mall"):
        (folder / ".git/config").write_text(f'[remote "origin"]\nurl = example.org:acme/{name}')
        say(laptop, f"in {name}", folder)
        assert laptop.call("scan")["created"] == 0
        assert stored(laptop, project=f"example.org/acme/{name}") == ["early"]
    assert laptop.call("capture", body="early", cwd=str(folder))["status"] == "duplicate"
    assert listed(laptop) == {"example.org/acme/mall": 1}
    laptop.run("project", "include", "shop")
    assert laptop.call("scan")["created"] == 2
    shutil.rmtree(folder)
    assert stored(laptop, project=str(folder)) == ["early", "in mall", "in store"]
    assert stored(laptop, project=str(repository(folder))) == []


def test_rules_hold_on_a_persons_devices_and_are_sealed(laptop, device):
    desk = device("desk", MEMLANE_WATCH="0")
    configure(laptop, 'exclude_projects = ["client-*"]')
    desk.call("project/exclude", project="diary")
    desk.capture("renamed", domain="example.org/acme/store")
    desk.call("project/alias", old="store", new="example.org/acme/shop")
    laptop.invite(desk)
    assert stored(laptop, project="shop") == ["renamed"]
    for each in (laptop, desk):
        for name in ("client-x", "diary"):
            say(each, name, f"/w/{name}", record=name)
        assert each.call("scan")["excluded"] == 2
        assert each.files_holding("diary") == []
    with pytest.raises(MemlaneError, match="excludes it with others"):
        desk.call("project/include", project="client-x")
    configure(laptop, "")
    laptop.call("sync")
    desk.call("scan")
    assert stored(desk) == ["client-x", "renamed"]
    assert "exclude" not in desk.run("export").stdout


def test_neither_a_colleague_nor_an_imported_row_can_set_rules(laptop, device):
    colleague = device("colleague")
    laptop.call("lane/create", lane="team")
    laptop.invite(colleague, lane="team")
    colleague.call("project/exclude", project="shop")
    note = {"text": '["exclude","shop",""]', "event_time": "2026-03-04T09:00:00Z"}
    row = {"body": "x", "fingerprint": FINGERPRINT.hex(), "amendments": [note]}
    assert colleague.import_rows([row], lane="team")["created"] == 1
    assert laptop.import_rows([row | {"kind": "memlane-rules"}])["created"] == 1
    colleague.call("sync")
    say(laptop, "kept")
    assert laptop.call("scan")["created"] == 1


def test_aliases_never_form_a_cycle():
    rules = ProjectRules()
    for old, new in ("ab", "bc", "ca"):
        rules.apply(Change("alias", old, new))
    assert {rules.successors(each)[-1] for each in "abc"} == {"a"}


def test_shards_of_the_first_release_go_to_the_one_folder_that_can_have_made_them():
    tallies, found = [Tally("local/api", "api", 3, last_learned=100)], Projects()

    def heir(folders):
        return Directory(ProjectRules(), folders, tallies).latest("local/api")

    old, new = Folder("local/0000000a/api", "plain", 50), Folder("local/0000000b/api", "plain", 200)
    assert heir({"/b/api": new}) == "local/api"
    assert heir({"/a/api": old, "/b/api": new}) == old.domain
    found.adopt({"/c/api/src": "local/api", "/c/fix": "local/api"})
    assert heir(found.known | {"/a/api": old}) == found.locate("/c/fix").domain != "local/api"
    found.adopt({"/d/api": "local/api"})
    assert heir(found.known) == "local/api"


def test_a_scan_sorts_the_messages_that_the_first_release_mixed(laptop, device):
    reader = device("reader", MEMLANE_WATCH="0")
    for each in (laptop, reader):
        for client in "ab":
            say(each, f"for {client}", f"/w/{client}/api", record=client)
    reader.call("scan")
    rows = map(json.loads, reader.run("export").stdout.splitlines())
    laptop.import_rows([row | {"domain": "local/api"} for row in rows])
    laptop.capture("whose note", domain="local/api")
    assert laptop.call("scan")["created"] == 0
    assert stored(laptop, project="/w/a/api") == ["for a"]
    assert stored(laptop, project="local/api") == ["whose note"]
    laptop.call("project/alias", old="local/api", new="/w/b/api")
    assert stored(laptop, project="/w/b/api") == ["for b", "whose note"]


def test_reusing_a_folder_does_not_hand_its_old_shards_to_a_namesake(tmp_path):
    found, tallies = Projects(), [Tally("local/api", "api", 3, last_learned=100)]
    folders = [repository(tmp_path / client / "api") for client in "ab"]
    found.adopt(dict.fromkeys(map(str, folders), "local/api"))
    found.look_again()
    shutil.rmtree(folders[0])
    found.locate(str(repository(folders[0])))
    assert Directory(ProjectRules(), found.known, tallies).latest("local/api") == "local/api"


@pytest.mark.parametrize("is_cloned_first", [False, True])
def test_two_copies_of_one_template_stay_two_projects(laptop, is_cloned_first):
    def work(name, remote, text):
        folder = laptop.user_home / name
        if not folder.exists():
            repository(folder)
        (folder / ".git/config").write_text(f'[remote "origin"]\nurl = example.org:{remote}')
        say(laptop, text, folder)
        laptop.call("scan")

    laptop.call("lane/create", lane="team")
    work("x", "oss/template", "x begins")
    if is_cloned_first:
        work("y", "oss/template", "y begins")
    work("x", "acme/x", "x goes on")
    configure(laptop, '[routes]\n"example.org/acme/x" = "team"')
    work("y", "oss/template", "y's prices")
    work("y", "other/y", "y goes on")
    work("x", "acme/x", "x is routed")
    assert stored(laptop, lane="team") == ["x is routed"]
    assert stored(laptop, project="x", lane="personal") == ["x goes on", "x is routed"]
    assert stored(laptop, project="y") == ["y goes on"]
