import json
import random
import tomllib

import pytest

from node.client.connect import toml_text
from node.client.connect.json_text import JsonText

SERVER = {"command": 'C:\\my "tools"\\memlane', "args": ["mcp"], "env": {"MEMLANE_HOME": "/é"}}


@pytest.mark.parametrize(
    "text",
    [
        '{"s": {}}',
        '{\n\t"s": {}\n}',
        '{"s":{"a":1.50,"b":"\\u00e9 // not a comment"}}\n',
        '{\r\n    "s": {\r\n        "a": [ 1,2 ]\r\n    }\r\n}\r\n',
        '// top\n{\n  "s": {\n    "a": 1 // why, "a"\n  }, /* } */\n  "t": 2\n}\n',
        '{\n  "s": {\n    // none yet\n  }\n}\n',
        '{\r\n  "s": {\r\n    "a": 1 // why\r\n  }\r\n}\r\n',
        '{ "s": { "a": 1 /* one */ } }',
        '{\n  "s": { "a": 1 }\n}',
        '{\n  "s": {\n    "a": [1, ",]",], // why\n  },\n}\n',
        '{"s": {"a": 1,},}',
        '{"s": {"old": 0}, "s": {"a": 1}}',
    ],
)
def test_adding_then_removing_restores_json_byte_for_byte(text):
    document = JsonText(text, allows_comments=True)
    before = document.get(["s"])
    document.set(["s", "memlane"], SERVER)
    assert JsonText(document.text, True).get(["s"]) == before | {"memlane": SERVER}
    assert "\r" not in text or document.text.count("\n") == document.text.count("\r\n")
    document.remove(["s", "memlane"])
    assert document.text == text


def test_removing_any_item_keeps_the_rest_and_every_comment():
    chance = random.Random(2)
    for _ in range(500):
        values = list(range(chance.randint(1, 4)))
        tokens = ['{"s":', "[", *" , ".join(map(str, values)).split(), "]", "}"]
        tokens[-2:-2] = chance.choice([[], [","]])
        gaps = ["", " ", "\n", " // c,]\n", "/* c, */", "\r\n  "]
        document = JsonText("".join(token + chance.choice(gaps) for token in tokens), True)
        comments = document.text.count(" c,")
        document.remove(["s", values.pop(chance.randrange(len(values)))])
        assert (document.get(["s"]), document.text.count(" c,")) == (values, comments)


def test_new_json_is_indented_like_its_neighbours():
    document = JsonText(json.dumps({"a": {"b": [1]}, "e": {}}, indent=4), False)
    for path in (["a", "b", 1], ["c", "d", 0], ["e", "f"]):
        document.set(path, {"x": 2})
    assert document.text == json.dumps(json.loads(document.text), indent=4)


@pytest.mark.parametrize(
    "text",
    [
        "",
        'model = "x"',
        '# mine\nmodel   = "x"  # aligned\n\n\n',
        '[mcp_servers.other]\r\ncommand = "y"\r\n\r\n[tui]\r\n# last words\r\n',
        '[mcp_servers.memlane-old]\ncommand = "y"\n',
        'mcp_servers.other.command = "y"\n',
        'mcp_servers = {other = {command = "y"}}\n',
    ],
)
def test_adding_then_removing_restores_toml_byte_for_byte(text):
    added = toml_text.with_server(text, SERVER)
    assert tomllib.loads(added)["mcp_servers"]["memlane"] == SERVER
    assert toml_text.with_server(added, SERVER) == added
    assert toml_text.without_server(added) == text


def test_what_was_written_below_the_toml_table_stays():
    later = '\n# about the project\n[projects."/a"]\ntrust_level = "trusted"\n'
    added = toml_text.with_server("a = 1\n", SERVER) + later
    assert toml_text.without_server(added) == "a = 1\n" + later
