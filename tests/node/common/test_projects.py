import shutil

import pytest

from node.common import projects
from node.common.projects import Project, Projects, portable, remote_domain

SHOP = Project("example.org/acme/shop", "shop")


def repository(folder, *remotes):
    (folder / ".git").mkdir(parents=True)
    sections = (f'[remote "{name}"]\n\turl = {url}\n' for name, url in remotes)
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
    assert Projects().locate(folder) == Project("local/shop", "shop")


def test_a_remote_told_by_one_tool_serves_the_others():
    found = Projects()
    assert found.locate("Q:\\work\\x\\.worktrees\\a", "https://example.org/acme/shop") == SHOP
    assert found.locate("/q:/work/x/src") == SHOP
    assert portable("\\\\?\\Q:\\work\\") == "q:/work"


def test_dotfiles_in_the_home_folder_do_not_claim_what_is_below(shop, monkeypatch):
    monkeypatch.setenv("HOME", str(shop))
    monkeypatch.setenv("USERPROFILE", str(shop))
    (shop / "notes").mkdir()
    assert Projects().locate(str(shop / "notes")).domain == "local/notes"


def test_an_answer_is_not_cached_for_ever(tmp_path, monkeypatch):
    monkeypatch.setattr(projects, "_FRESH_SECONDS", -1)
    found = Projects()
    assert found.locate(str(repository(tmp_path / "new"))).domain == "local/new"
    (tmp_path / "new/.git/config").write_text('[remote "a"]\nurl = example.org:acme/shop')
    assert found.locate(str(tmp_path / "new")) == SHOP
