"""An index shows nothing but what its log holds."""

import shutil

import pytest


@pytest.mark.rebuilds_index
def test_an_index_is_not_kept_for_a_log_of_the_same_length_with_another_ending(laptop):
    """Both endings take the same row, so only the envelope's id tells them apart."""
    aside = laptop.user_home / "aside"
    laptop.stop()
    shutil.copytree(laptop.home, aside)
    laptop.capture("a booby")
    assert laptop.bodies("booby") == ["a booby"]
    laptop.stop()

    shutil.copy(laptop.home / "index.db", laptop.user_home / "index.db")
    shutil.rmtree(laptop.home)
    aside.rename(laptop.home)
    laptop.capture("a petrel")
    laptop.stop()

    shutil.copy(laptop.user_home / "index.db", laptop.home / "index.db")
    assert (laptop.bodies("booby"), laptop.bodies("petrel")) == ([], ["a petrel"])
