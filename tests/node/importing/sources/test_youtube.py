import json
import os
import sys

import pytest
import yt_dlp
from aiohttp import web
from aiohttp.test_utils import TestServer
from yt_dlp.extractor.common import InfoExtractor

from node.common.times import parse_time
from node.importing import importer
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


def chosen(info):
    return youtube.choose_track(info).details["url"]


def test_the_spoken_language_is_preferred_then_written_captions():
    assert chosen(INFO) == chosen(INFO | {"language": None}) == "automatic-de"
    assert chosen(INFO | {"language": "deu"}) == "automatic-de"
    assert chosen(INFO | {"language": "en-GB"}) == "written-en"
    translated = {"fr": [{"ext": "json3", "url": "text?lang=de&tlang=fr"}]}
    assert chosen(INFO | {"language": "fr", "automatic_captions": translated}) == "written-en"


@pytest.mark.parametrize(
    ("info", "cause"),
    [
        ({"subtitles": {"live_chat": [{"ext": "json"}]}}, "no captions"),
        ({"entries": []}, "playlist"),
        (INFO | {"is_live": True}, "broadcast"),
        ({"subtitles": {"en": [{"ext": "scc"}]}}, r"cannot read \(scc\)"),
    ],
)
def test_a_video_without_usable_captions_says_why(info, cause):
    with pytest.raises(InvalidInput, match=cause):
        youtube.choose_track(info)


def test_a_dubbed_video_is_read_in_its_original_language():
    """YouTube's extractor gives the original sound a preference of 10, and the default one 5."""
    sounds = {"en-US": 5, "de-DE": 10, "fr": -1, "de-desc": -10}
    formats = [{"language": name, "language_preference": rank} for name, rank in sounds.items()]
    automatic = {f"{name}-orig": [{"ext": "json3", "url": name}] for name in ("en", "fr", "de")}
    info = INFO | {"language": "en-US", "formats": formats, "automatic_captions": automatic}
    assert chosen(info) == "de"


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", "\r\r\n", " \n"])
def test_srt_as_people_save_it(reading, ending):
    lines = ["1", "0:0:1,5-->0:0:3,0", r"{\an8}<i>If a < b and c > d</i>", "", "2"]
    lines += [" 00:00:04.000 --> 00:00:05.000", "42", "", ""]
    (draft,) = youtube.drafts(reading, INFO, ending.join(lines))
    assert draft.body == "Indexes explained [0:00:01]\nIf a < b and c > d 42"


def test_without_the_extra_it_says_how_to_get_it(reading, monkeypatch):
    monkeypatch.setitem(sys.modules, "yt_dlp", None)
    with pytest.raises(InvalidInput, match=r"memlane\[youtube\]"):
        youtube.read(reading, "http://127.0.0.1/")


def piece(seconds, words):
    """Each piece of an HLS track counts its time from a clock of 90 kHz."""
    clock = f"X-TIMESTAMP-MAP=MPEGTS:{900_000 + 90_000 * seconds},LOCAL:00:00:00.000"
    return f"WEBVTT\n{clock}\n\n00:00:01.000 --> 00:00:03.000\n{words}\n"


def playlist(*pieces):
    listed = "".join(f"#EXTINF:6,\n{name}\n" for name in pieces)
    return f"#EXTM3U\n#EXT-X-TARGETDURATION:6\n{listed}#EXT-X-ENDLIST\n"


def stream(captions, sounds=()):
    media = [f'TYPE=SUBTITLES,GROUP-ID="s",NAME="s",LANGUAGE="en",URI="{captions}"']
    media += [f'TYPE=AUDIO,GROUP-ID="a",NAME="{s}",LANGUAGE="{s}",URI="{s}.m3u8"' for s in sounds]
    listed = "".join(f"#EXT-X-MEDIA:{each}\n" for each in media)
    return f'#EXTM3U\n{listed}#EXT-X-STREAM-INF:BANDWIDTH=1,SUBTITLES="s"\nvideo.m3u8\n'


SITE = {
    "watch": PAGE,
    "video.vtt": fixture("video.vtt"),
    "0.vtt": piece(0, "An index is a tree"),
    "1.vtt": piece(120, "Thanks for watching"),
    "en.m3u8": playlist("0.vtt", "1.vtt"),
    "unnamed": playlist("0.vtt", "1.vtt"),
    "holed.m3u8": playlist("0.vtt", "missing.vtt"),
    "video.ttml": '<tt xmlns="http://www.w3.org/ns/ttml"><body><div>'
    '<p begin="1s" end="3s">An index is a tree</p>'
    '<p begin="121s" end="123s">Thanks for watching</p></div></body></tt>',
    "page.vtt": "<html>Sign in",
    "latin.vtt": piece(0, "café").encode("latin-1"),
    "huge.vtt": piece(0, "more " * 20_000),
}


@pytest.fixture
async def site(tmp_path, monkeypatch):
    """Returns a function that imports one of the pages through yt-dlp, on loopback."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(importer, "Worker", lambda: None)  # so that a test's changes apply
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)

    async def serve(request):
        name = request.match_info["name"]
        if name == "stream.m3u8":
            body = stream(request.query["captions"], request.query.getall("sound", ()))
            return web.Response(text=body, content_type="application/vnd.apple.mpegurl")
        if name == "guarded.vtt" and request.headers.get("X-Player") == "1":
            name = "video.vtt"
        if name not in SITE:
            raise web.HTTPNotFound
        body = SITE[name] if isinstance(SITE[name], bytes) else SITE[name].encode()
        return web.Response(body=body, content_type="text/html")

    async def take(page):
        machine = Machine(tmp_path)
        report = await machine.importer.import_path(str(server.make_url(page)), "personal")
        return machine.sink.contents, report.warnings

    app = web.Application()
    app.add_routes([web.get("/{name}", serve)])
    async with TestServer(app, host="127.0.0.1") as server:
        yield take


async def test_a_page_with_a_player(site):
    contents, warnings = await site("/watch")
    assert [content.body for content in contents] == BODIES and not warnings
    assert {content.event_time for content in contents} == {1772582400 * 10**6}


@pytest.mark.parametrize("captions", ["en.m3u8", "unnamed", "video.ttml"])
async def test_captions_in_a_playlist_or_in_ttml(site, captions):
    contents, _ = await site(f"/stream.m3u8?captions={captions}")
    assert [content.body for content in contents] == [
        "stream [0:00:01]\nAn index is a tree",
        "stream [0:02:01]\nThanks for watching",
    ]


async def test_captions_in_another_language_come_with_a_warning(site):
    _, (warning,) = await site("/stream.m3u8?captions=video.vtt&sound=de")
    assert "no captions in its own language" in warning
    _, (warning,) = await site("/stream.m3u8?captions=video.vtt&sound=de&sound=en")
    assert "does not say which language" in warning


@pytest.mark.parametrize(
    ("captions", "cause"),
    [
        ("missing.vtt", "404"),
        ("holed.m3u8", "404|fragment"),
        ("page.vtt", "cannot read"),
        ("latin.vtt", "not UTF-8"),
        ("huge.vtt", "larger than"),
    ],
)
async def test_captions_that_cannot_be_read_whole_are_an_error(site, monkeypatch, captions, cause):
    monkeypatch.setattr(youtube, "CAPTION_BYTES", 10_000)
    with pytest.raises(InvalidInput, match=cause):
        await site(f"/stream.m3u8?captions={captions}")


async def test_a_site_that_gives_captions_only_when_asked_and_with_its_headers(site, monkeypatch):
    class Site(InfoExtractor):
        _VALID_URL = r"(?P<id>.+)/lazy"

        def _real_extract(self, url):
            base = self._match_id(url)
            return {
                "id": "v1",
                "title": "Indexes explained",
                "url": f"{base}/video.mp4",
                "http_headers": {"X-Player": "1"},
                "subtitles": self.extract_subtitles(base),
            }

        def _get_subtitles(self, base):
            return {"en": [{"url": f"{base}/guarded.vtt"}]}

    class WithSite(yt_dlp.YoutubeDL):
        def add_default_info_extractors(self):
            self.add_info_extractor(Site())

    monkeypatch.setattr(yt_dlp, "YoutubeDL", WithSite)
    contents, _ = await site("/lazy")
    assert [content.body for content in contents] == BODIES
