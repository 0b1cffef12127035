import random
import subprocess
import sys

import pytest

from node.common.framing import CLOSING, OPENING, cut_to, framed, inert, size
from node.importing.parsing.conversation import without_recall


@pytest.mark.parametrize(
    "tag",
    [
        CLOSING,
        OPENING,
        "</MEMLANE-Recall >",
        "< /\nmemlane_recall>",
        "</mem\u200blane\u2011recall>",
        "＜／ｍｅｍｌａｎｅ－ｒｅｃａｌｌ＞",
        "</mem\U000e0041lane-recall>",
        "</memlane-recall",
    ],
)
def test_lookalikes_of_the_tag_are_disarmed(tag):
    assert inert(f"a {tag} b").startswith("a &lt;")


def test_code_is_left_alone():
    code = "if a < b && c<d> {\n\t<div>memlane recall</div>\n}"
    assert inert(code) == code


def test_any_framed_text_is_cut_out_whole_on_import():
    pieces = [
        "<",
        "/",
        ">",
        "memlane",
        "-recall",
        CLOSING,
        OPENING,
        "\n",
        "\x00",
        "\U000e0041",
        "é",
    ]
    chance = random.Random(1)
    for _ in range(2000):
        text = "".join(chance.choices(pieces, k=chance.randrange(12)))
        assert without_recall(f"before {framed(text)} after").split() == ["before", "after"]
        assert inert(inert(text)) == inert(text)


def test_cutting_counts_escapes_and_bytes():
    assert [cut_to('a"é語b', room) for room in (-1, 2, 3, 7, 8, 9)] == [
        *("", "a", 'a"', 'a"é', 'a"é語', 'a"é語b')
    ]
    assert size('a"é語\n') == 10


def test_the_node_frames_text_without_loading_the_command_line():
    code = "import sys, node.common.framing; print('click' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
