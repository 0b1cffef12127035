"""A video's captions, through yt-dlp, in timed parts that are dated by the upload."""

import html
import re
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import Struct

from lanes.intake.drafts import Draft
from node.importing.parsing.conversation import Context, Conversation
from node.importing.parsing.decoding import decode, moment
from node.importing.parsing.reading import Reading
from protocol.errors import InvalidInput
from protocol.limits import MIB

PART_SECONDS = 90
_CAPTION_BYTES = 32 * MIB
_FORMATS = ("json3", "vtt", "srt")
_CUE = re.compile(r"(?:(\d{1,4}):)?(\d\d):(\d\d)[.,]\d+ -->")

Cue = tuple[int, str]  # seconds from the start, and a line of text


class Segment(Struct):
    utf8: str = ""


class Event(Struct):
    tStartMs: int = 0
    segs: list[Segment] = []


class Captions(Struct):
    events: list[Event] = []


class _Silent:
    """Discards yt-dlp's messages, because they name the video and logs must hold no memory text."""

    def debug(self, message: str) -> None:
        pass

    info = warning = error = debug


def read(reading: Reading, url: str) -> list[Draft]:
    try:
        import yt_dlp
    except ImportError:
        raise InvalidInput(
            "importing a URL needs yt-dlp: install memlane with its extra, as 'memlane[youtube]'"
        ) from None
    options = {
        "logger": _Silent(),
        "noplaylist": True,
        "extract_flat": "in_playlist",
        "playlistend": 1,
        "ignore_no_formats_error": True,
        "cachedir": False,
        "socket_timeout": 30,
    }
    try:
        with yt_dlp.YoutubeDL(options) as downloader:
            info = downloader.extract_info(url, download=False)
            track = choose_track(info)
            captions = track.get("data") or downloader.urlopen(track["url"]).read(_CAPTION_BYTES)
    except yt_dlp.utils.YoutubeDLError as error:
        reason = str(error).removeprefix("ERROR: ").partition("\n")[0][:300]
        raise InvalidInput(f"yt-dlp could not fetch it ({reason}): check the address") from None
    text = captions if isinstance(captions, str) else captions.decode("utf-8-sig")
    return drafts(reading, info, text)


def choose_track(info: dict[str, Any]) -> dict[str, Any]:
    """Prefer captions in the spoken language to translations, and written to automatic ones."""
    if "entries" in info:
        raise InvalidInput("it is a playlist or a channel: give the address of one video")
    spoken = (info.get("language") or "en").partition("-")[0]
    ranked = [
        (not (name.endswith("-orig") or name.partition("-")[0] == spoken), track)
        for kind in ("subtitles", "automatic_captions")
        for name, tracks in (info.get(kind) or {}).items()
        for form in _FORMATS
        for track in tracks
        if track.get("ext") == form
    ]
    if not ranked:
        raise InvalidInput("the video has no captions, so there is no text to import")
    best: dict[str, Any] = min(ranked, key=lambda each: each[0])[1]
    return best


def drafts(reading: Reading, info: dict[str, Any], captions: str) -> list[Draft]:
    video = f"{info.get('extractor_key', 'Youtube').lower()}/{info['id']}"
    if info.get("extractor_key") in ("Generic", "HTML5MediaEmbed"):  # its id is only a file name
        video = info["webpage_url"]
    day = info.get("upload_date")
    time = moment(info.get("timestamp")) or moment(day and f"{day}T00:00")
    conversation = Conversation(reading, Context(video), info.get("webpage_url") or video)
    cues = _json_cues(captions) if captions.lstrip().startswith("{") else _text_cues(captions)
    for start, text in _parts(cues):
        clock = f"{start // 3600}:{start // 60 % 60:02}:{start % 60:02}"
        body = f"{info.get('title') or video} [{clock}]\n{text}"
        conversation.said("", body, f"{video}/{start // PART_SECONDS}", time)
    return conversation.drafts


def _parts(cues: Iterable[Cue]) -> Iterator[Cue]:
    parts: dict[int, list[Cue]] = {}
    for cue in cues:
        parts.setdefault(cue[0] // PART_SECONDS, []).append(cue)
    for part in parts.values():
        yield part[0][0], " ".join(text for _, text in part)


def _json_cues(captions: str) -> Iterator[Cue]:
    for event in decode(captions, Captions).events:
        if text := " ".join("".join(segment.utf8 for segment in event.segs).split()):
            yield event.tStartMs // 1000, text


def _text_cues(captions: str) -> Iterator[Cue]:
    """WebVTT and SRT. Automatic captions roll: each cue repeats the line before."""
    start, previous = None, ""
    for line in captions.splitlines():
        if cue := _CUE.match(line):
            start = int(cue[1] or 0) * 3600 + int(cue[2]) * 60 + int(cue[3])
        elif not line:
            start = None
        elif start is not None:
            text = " ".join(html.unescape(re.sub("<[^<>]*>", "", line)).split())
            if text and text != previous:
                previous = text
                yield start, text
