import errno
import os
import shutil
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from node.common.projects import Project, Projects, portable
from node.common.repositories import remote_domain

SHOP = Project("example.org/acme/shop", "shop")


def repository(folder, *remotes):
    (folder / ".git").mkdir(parents=True)
    sections = (f'[remote "{name}"]\n\turl = {url}\n' for name, url in remotes)
    (folder / ".git/description").touch()
    os.utime(folder / ".git/description", ns=(time.time_ns(),) * 2)
    (folder / ".git/config").write_text("[core]\n\tbare = false\n" + "".join(sections))
    return folder


@pytest.fixture
def shop(tmp_path):
    return repository(
        tmp_path / "checkout",
        ("upstream", "https://example.org/other/shop"),
        ("origin", "git@example.org:acme/shop.git"),
    )


@pytest.mark.parametrize(
    ("remote", "domain"),
    [
        ("git@example.org:acme/shop.git", SHOP.domain),
        ("example.org:/Acme/Shop", SHOP.domain),
        ("ssh://git@example.org:2222/acme/shop.git/", SHOP.domain),
        ("https://user:pa/ss@wo:rd@Example.org/acme/shop", SHOP.domain),
        ("https://example.org/acme/shop.git?token=abc", SHOP.domain),
        ("git+ssh://example.org/acme/shop", SHOP.domain),
        ("https://example.org/scm/acme/shop.git", SHOP.domain),
        ("ssh://git@ssh.github.com:443/acme/shop", "github.com/acme/shop"),
        ("git@github.com-work:acme/shop", "github.com/acme/shop"),
        ("git@ssh.dev.azure.com:v3/acme/web/shop", "dev.azure.com/acme/web/shop"),
        ("https://acme@dev.azure.com/acme/web/_git/shop", "dev.azure.com/acme/web/shop"),
        ("https://acme.visualstudio.com/web/_git/shop", "dev.azure.com/acme/web/shop"),
        ("/srv/git/shop.git", ""),
        ("file:///srv/git/shop.git", ""),
        ("https://example.org/../..", ""),
        ("https://example.org/.git", ""),
        ("https://<host>/<repo>", ""),
        ("https:example.org", ""),
        ("ext::sh -c true", ""),
        ("local:shop", ""),
        ("git@example.org:$USER/\x1b[0m", ""),
        ("git@git.sr.ht:~ada/.dotfiles", "git.sr.ht/~ada/.dotfiles"),
        ("C:\\git\\shop", ""),
        ("https://user:secret@example.org", ""),
    ],
)
def test_spellings_of_a_remote(remote, domain):
    assert remote_domain(remote) == domain


def test_subfolders_worktrees_and_clones_are_one_project(shop, tmp_path):
    (shop / "src/deep").mkdir(parents=True)
    (shop / ".git/worktrees/fix").mkdir(parents=True)
    (shop / ".git/worktrees/fix/commondir").write_text("../..\n")
    (tmp_path / "fix").mkdir()
    (tmp_path / "fix/.git").write_text(f"gitdir: {shop}/.git/worktrees/fix\n")
    clone = repository(tmp_path / "copy", ("origin", shop.as_posix()))
    for folder in (shop, shop / "src/deep", shop / "src/deleted", tmp_path / "fix", clone):
        assert Projects().locate(str(folder)) == SHOP


def test_a_folder_that_is_gone_keeps_its_project(shop, tmp_path):
    earlier = Projects()
    earlier.locate(str(shop))
    shutil.rmtree(shop)
    later = Projects(earlier.known)
    for folder in (shop, shop / "src", f"{shop}.worktrees/a", tmp_path / ".codex/worktrees/1/shop"):
        assert later.locate(str(folder)) == SHOP


@pytest.mark.parametrize(
    "folder",
    [
        "/gone/Shop/",
        "/gone/shop/.claude/worktrees/fix/src",
        "/gone/shop/.worktrees/2",
        "/gone/shop-worktrees/fix",
        "/gone/.cursor/worktrees/shop/abc",
        "Q:\\gone\\shop\\.claude\\worktrees\\fix",
    ],
)
def test_a_folder_never_seen_is_named_by_its_path(folder):
    assert Projects().locate(folder).spellings[1:] == ("shop", "local/shop")


def test_a_remote_told_by_one_tool_serves_the_others():
    found = Projects()
    assert found.locate("Q:\\work\\x\\.worktrees\\a", "https://example.org/acme/shop") == SHOP
    assert found.locate("/q:/work/x/src") == SHOP
    assert portable("\\\\?\\Q:\\work\\") == "q:/work"


def test_dotfiles_in_the_home_folder_do_not_claim_what_is_below(shop, monkeypatch):
    monkeypatch.setenv("HOME", str(shop))
    monkeypatch.setenv("USERPROFILE", str(shop))
    (shop / "notes").mkdir()
    assert Projects().locate(str(shop / "notes")).name == "notes"
    assert Projects().locate(str(shop)).domain == ""


@pytest.mark.parametrize(
    "folder", ["/", "C:\\", "/home/ada", "/Users/ada/", "c:/Users/ada", "/root"]
)
def test_a_root_or_a_home_folder_is_no_project(folder):
    assert Projects().locate(folder) == Projects().locate_elsewhere(folder) == ("", "")


def test_folders_of_one_name_differ_and_one_place_in_two_homes_is_the_same():
    here, there = Projects(home="/home/ada"), Projects(home="/Users/ada")
    assert here.locate("/home/ada/a/api") != here.locate("/home/ada/b/api")
    assert here.locate("/home/ada/a/api") == there.locate("/Users/ada/a/api")
    assert here.locate("/home/ada/a/api") == Projects().locate_elsewhere("C:\\Users\\ada\\a\\api")


def test_a_new_remote_renames_a_project_and_a_new_repository_does_not(tmp_path):
    found, folder = Projects(), tmp_path / "new"
    folder.mkdir()
    first = found.locate(str(folder))
    assert found.locate(str(repository(folder))) == first
    (folder / ".git/config").write_text('[remote "a"]\nurl = example.org:acme/shop')
    assert found.locate(str(folder)) == SHOP
    (folder / ".git/config").write_text("")
    seen = [first, found.locate(str(folder))]
    for remotes in ([], [], [("origin", "example.org:acme/blog")]):
        shutil.rmtree(folder)
        seen.append(found.locate(str(repository(folder, *remotes))))
    assert len(set(seen)) == 5
    assert found.renamed == [(first.domain, SHOP.domain), ("example.org/acme/blog", "")]


def test_a_deleted_worktree_that_git_still_lists_joins_its_repository(shop, tmp_path):
    (shop / ".git/worktrees/fix").mkdir(parents=True)
    (shop / ".git/worktrees/fix/gitdir").write_text(f"{tmp_path}/fix/.git\n")
    found = Projects()
    guess = found.locate(str(tmp_path / "fix"))
    assert found.locate(str(shop)) == found.locate(str(tmp_path / "fix/src")) == SHOP
    assert found.renamed == [(SHOP.domain, ""), (guess.domain, SHOP.domain)]


def test_the_order_in_which_deleted_folders_are_met_does_not_split_a_project():
    found = Projects()
    stray = found.locate("/gone/conductor/workspaces/shop/oslo")
    local = found.locate("/gone/shop")
    found.locate("/gone/shop", "example.org:acme/shop")
    found.join_strays()
    assert found.renamed == [(local.domain, SHOP.domain), (stray.domain, SHOP.domain)]


@contextmanager
def denying(monkeypatch, folder):
    """macOS's privacy settings let a folder be seen, and nothing in it be opened."""

    def guarded(call):
        def guard(path, *arguments, **options):
            if Path(path).is_relative_to(folder):
                raise PermissionError(errno.EPERM, "Operation not permitted")
            return call(path, *arguments, **options)

        return guard

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", guarded(os.scandir))
        patch.setattr(Path, "open", guarded(Path.open))
        yield


def test_a_denied_folder_keeps_its_project(shop, tmp_path, monkeypatch):
    (tree := tmp_path / "tree").mkdir()
    (tree / ".git").write_text(f"gitdir: {shop / '.git'}")
    (tree / "new").mkdir()
    projects = Projects(home=str(tmp_path))
    assert projects.locate(str(shop)) == projects.locate(str(tree)) == SHOP
    with denying(monkeypatch, tmp_path):
        for folder in (shop, tree, tree / "new"):
            assert projects.locate(str(folder)) == SHOP


@pytest.mark.parametrize("below", ["", "src"])
def test_a_folder_that_was_denied_at_first_joins_its_repository(shop, tmp_path, monkeypatch, below):
    projects, folder = Projects(home=str(tmp_path)), shop / below
    folder.mkdir(exist_ok=True)
    with denying(monkeypatch, shop):
        guessed = projects.locate(str(folder))
    assert projects.locate(str(folder)) == SHOP
    assert (guessed.domain, SHOP.domain) in projects.renamed


def test_a_folder_is_one_project_however_its_accents_and_its_drive_are_spelt():
    on_a_mac = Projects(home="/Users/ann").locate("/Users/ann/cafe\u0301")
    assert on_a_mac == Projects(home="/home/ann").locate("/home/ann/caf\u00e9")
    assert on_a_mac == Projects(home=r"C:\Users\Ann").locate("c:/users/ann/Caf\u00e9")
