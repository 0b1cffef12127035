import pytest

from node.importing import ImportSettings
from node.importing.parsing.places import Home
from node.importing.rules import Rules


def rules_for(*paths):
    return Rules(ImportSettings(exclude_paths=paths), Home({}))


@pytest.mark.posix("a symbolic link needs a privilege")
def test_an_exclusion_through_a_link_covers_the_real_folder(tmp_path):
    (tmp_path / "private/tmp").mkdir(parents=True)
    (tmp_path / "tmp").symlink_to(tmp_path / "private/tmp")
    rules = rules_for(str(tmp_path / "tmp/client-*"))
    assert rules.excludes_path(str(tmp_path / "private/tmp/client-a/src"))
    assert rules.excludes_path(str(tmp_path / "tmp/client-a"))
    assert not rules.excludes_path(str(tmp_path / "private/tmp/other"))


def test_an_exclusion_covers_each_spelling_of_an_accent():
    assert rules_for("/work/caf\u00e9").excludes_path("/work/Cafe\u0301/src")
