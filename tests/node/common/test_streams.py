import json
import subprocess

import pytest

from node.common.config_file import edit
from node.common.settings import load_settings
from tests.node.importing.support import Machine
from tests.node.importing.test_import import take

TEXT = "Привет, 東京\u2028🔁"


def test_pipes_carry_utf8_whatever_the_locale(device):
    laptop = device(PYTHONIOENCODING="cp1252", MEMLANE_PASSPHRASE="東京 by night")
    assert "東京 🔁" in laptop.run("show", laptop.json("capture", "東京 🔁")["id"]).stdout
    assert "東京" in laptop.run("recall", "x", "--as-of", "東京", check=False).stderr
    laptop.run("backup", "saved")
    del laptop.env["MEMLANE_PASSPHRASE"]
    laptop.run("restore", "saved", "--yes", input="\ufeff東京 by night\r\n")


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_what_powershell_saved_can_be_piped_in(laptop, encoding):
    def piped(text, *arguments):
        saved = f"\ufeff{text}\r\n".encode(encoding)
        options = {"env": laptop.env, "input": saved, "capture_output": True, "check": True}
        return json.loads(subprocess.run(laptop.command(*arguments, "--json"), **options).stdout)

    note = piped(f"{encoding} 東京\r\n🔁", "capture", "-")
    assert laptop.call("show", id=note["id"])["body"] == f"{encoding} 東京\n🔁"
    rows = (
        json.dumps({"body": f"{encoding} {n} {TEXT * 99}"}, ensure_ascii=False) for n in range(20)
    )
    assert piped("\r\n".join(rows), "import", "-")["created"] == 20


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("rows.jsonl", f'{{"body": "{TEXT}"}}\n{{"body": "second"}}\n'),
        ("rows.json", f'[\n{{"body": "{TEXT}"}}]\n'),
        ("notes.md", f"# Notes\n\n{TEXT}\n"),
    ],
    ids=["lines", "array", "markdown"],
)
async def test_a_file_in_utf16_gives_what_it_would_in_utf8(tmp_path, name, text):
    said = []
    for data in (text.encode(), text.replace("\n", "\r\n").encode("utf-16")):
        machine = Machine(tmp_path)
        await take(machine, machine.write(name, data))
        said.append(machine.sink.said)
    assert said[0] == said[1] and "東京" in said[0][0][1]


def test_settings_in_utf16_are_read_and_edited(tmp_path):
    (tmp_path / "config.toml").write_bytes('device = "東京"\r\n'.encode("utf-16"))
    assert load_settings(tmp_path, {}).device == "東京"
    edit(tmp_path / "config.toml", "exec", True)
    settings = load_settings(tmp_path, {})
    assert (settings.device, settings.exec) == ("東京", True)
