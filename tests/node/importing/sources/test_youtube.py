import json
import os
import sys

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from node.common.times import parse_time
from node.importing.parsing.places import Home
from node.importing.sources import youtube
from protocol.errors import InvalidInput
from tests.node.importing.sources.shapes import fixture, reading_of
from tests.node.importing.support import Machine

INFO = json.loads(fixture("video-info.json"))
BODIES = [
    "Indexes explained [0:00:01]\nAn index is a tree of keys & rows",
    "Indexes explained [1:02:05]\nThanks for watching",
]
PAGE = """<html><head><title>Indexes explained</title><script>jwplayer("player").setup({
  "title": "Indexes explained", "pubdate": 1772582400, "mediaid": "v1", "file": "/video.mp4",
  "tracks": [{"kind": "captions", "label": "en", "file": "/video.vtt"}]
});</script></head></html>"""


@pytest.fixture
def reading(tmp_path):
    return reading_of(tmp_path, Home({"HOME": str(tmp_path)}), "youtube")


@pytest.mark.parametrize("captions", ["video.vtt", "video.json3"])
def test_saved_captions_become_timed_parts(reading, captions):
    drafts = youtube.drafts(reading, INFO, fixture(captions).decode())
    assert [draft.body for draft in drafts] == BODIES
    assert [draft.record for draft in drafts] == ["youtube/Ab3dEf6hIj9/0", "youtube/Ab3dEf6hIj9/41"]
    assert {(d.title, d.event_time) for d in drafts} == {("youtube", parse_time("2026-03-04T00Z"))}


def test_the_spoken_language_is_preferred_then_written_captions():
    assert youtube.choose_track(INFO)["url"] == "automatic-de"
    assert youtube.choose_track(INFO | {"language": "en-GB"})["url"] == "written-en"
    with pytest.raises(InvalidInput, match="no captions"):
        youtube.choose_track({"id": "x"})
    with pytest.raises(InvalidInput, match="playlist"):
        youtube.choose_track({"entries": []})


def test_without_the_extra_it_says_how_to_get_it(reading, monkeypatch):
    monkeypatch.setitem(sys.modules, "yt_dlp", None)
    with pytest.raises(InvalidInput, match=r"memlane\[youtube\]"):
        youtube.read(reading, "http://127.0.0.1/")


async def test_through_yt_dlp_on_loopback(tmp_path, monkeypatch):
    pytest.importorskip("yt_dlp")
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)

    async def page(request):
        return web.Response(text=PAGE, content_type="text/html")

    async def captions(request):
        return web.Response(body=fixture("video.vtt"))

    app, machine = web.Application(), Machine(tmp_path)
    app.add_routes([web.get("/watch", page), web.get("/video.vtt", captions)])
    async with TestServer(app, host="127.0.0.1") as server:
        await machine.importer.import_path(str(server.make_url("/watch")), "personal")
        with pytest.raises(InvalidInput, match="404"):
            await machine.importer.import_path(str(server.make_url("/missing")), "personal")

    assert [content.body for content in machine.sink.contents] == BODIES
    assert {content.event_time for content in machine.sink.contents} == {1772582400 * 10**6}
