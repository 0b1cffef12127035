import pytest

from node.web.markdown import REQUEST_CHARS, TEXT_CHARS, Element, trees


def text_of(node):
    return node if isinstance(node, str) else "".join(map(text_of, node.children))


def test_blocks_and_spans_become_a_tree():
    [tree] = trees(["3. [a](https://example.org) `b`\n\n```sql\nselect 1\n```"])
    item = Element(
        "li", [Element("a", ["a"], "https://example.org"), " ", Element("code", ["b"])], "3"
    )
    assert tree.children == [Element("ol", [item], "3"), Element("pre", ["select 1"], "sql")]


@pytest.mark.parametrize(
    "text", ["<script>go()</script>", "<!-- unseen -->", "[unseen]: https://example.org"]
)
def test_what_markdown_would_run_or_hide_stays_text(text):
    assert trees([text]) == [Element("div", [Element("p", [text])])]


@pytest.mark.parametrize(("opening", "closing"), [("> ", ""), ("- ", ""), ("**", "**")])
def test_no_depth_of_nesting_loses_the_text(opening, closing):
    for depth in [*range(1, 30), 3000]:
        [tree] = trees([f"{opening * depth}core{closing * depth}"])
        assert "core" in text_of(tree), depth


def test_text_past_the_limits_is_given_as_it_is():
    long = "a" * (TEXT_CHARS + 1)
    assert trees([long]) == [Element("plain", [long])]
    fitting = REQUEST_CHARS // TEXT_CHARS
    tags = [tree.tag for tree in trees([long[1:]] * (fitting + 1))]
    assert tags == ["div"] * fitting + ["plain"]


CODE = [
    'find . -name "*.ts" -o -name "*.js"',
    "pkg/__init__.py and __main__",
    r"C:\Users\dev\_cache and \\host\share\*.log",
    "handlers[name](request)",
    "[main.go](/srv/app/main.go:12)",
    "2**8 and 2**16, a*b*c",
    "ls **/*.py src/** *test* _private_",
    "int **p = (int**) q",
    "curl 'x?a=1&copy;=2&amp;b' <https://example.org/a%20b>",
    "diff ~~a/b~~c",
]


@pytest.mark.parametrize("code", CODE)
@pytest.mark.parametrize("around", ["{}", "- {}", "1. **See** {}", "## {}", "> {}", "Ran: {}"])
def test_code_outside_backticks_keeps_every_character(around, code):
    assert code in text_of(trees([around.format(code)])[0])


@pytest.mark.parametrize(
    "text",
    [
        "Ran: cat <<EOF\n# note\n- `date`\n\n**a**\nEOF\nEdited: a/__b__.py",
        "| a | b |\n|---|---|\n| `x || y` | z |",
        "| a |\n|---|\n| x | surplus |",
        "@@ -1,2 +1,2 @@\n- old\n\n+ new",
        "#!/bin/sh\n\n## step\necho `date`",
        "$ echo `date`",
        ">>> 1 + 1",
        "# install it",
        "if ready:\n  go()  # now",
        "key: value\n===",
    ],
)
def test_blocks_of_code_stay_as_written(text):
    assert text_of(trees([text])[0]) == text


def test_prose_is_still_formatted():
    [tree] = trees(["**Note:** (**`a`**) ~~old~~.\n\n| a |\n|---|\n| `b` |\n\nRan: ls"])
    assert [block.tag for block in tree.children] == ["p", "table", "written"]
    assert text_of(tree.children[0]) == "Note: (a) old."
