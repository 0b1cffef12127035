"""A video's captions, through yt-dlp, in timed parts that are dated by the upload."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from xml.etree.ElementTree import ParseError

from lanes.intake.drafts import Draft
from node.importing.parsing.conversation import Context, Conversation
from node.importing.parsing.decoding import as_text, moment
from node.importing.parsing.reading import Reading
from node.importing.sources.captions import Cue, cues
from protocol.errors import InvalidInput
from protocol.limits import MIB

PART_SECONDS = 90
CAPTION_BYTES = 32 * MIB
# The best comes first. The last is yt-dlp's name for an address that shows no format.
_FORMATS = ("json3", "vtt", "srt", "ttml", "dfxp", "tt", "m3u8", "unknown_video")
_HLS = "m3u8_native"
# For any other protocol, yt-dlp would start another program.
_PROTOCOLS = (None, "http", "https", "m3u8", _HLS, "http_dash_segments")
_ORIGINAL = "-orig"  # YouTube's transcript of a sound track, and not a translation of one

Info = dict[str, Any]


class Track(NamedTuple):
    language: str
    is_automatic: bool
    details: Info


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
        # Most sites are asked for their captions only if these are set. They write no file here.
        "writesubtitles": True,
        "writeautomaticsub": True,
        "extractor_args": {"youtube": {"skip": ["translated_subs"]}},
        "skip_unavailable_fragments": False,
        "noprogress": True,
        "progress_hooks": [_check_size],
    }
    try:
        with yt_dlp.YoutubeDL(options) as downloader:
            info = downloader.extract_info(url, download=False)
            track = choose_track(info)
            captions = track.details.get("data") or _fetch(downloader, info, track.details)
    except yt_dlp.utils.YoutubeDLError as error:
        reason = str(error).removeprefix("ERROR: ").strip().partition("\n")[0][:300]
        raise InvalidInput(f"yt-dlp could not fetch it ({reason}): check the address") from None
    found = drafts(reading, info, _readable(captions))
    if not found and not reading.excluded:
        raise InvalidInput("its captions are empty, or in a form that memlane cannot read")
    spoken = spoken_languages(info)
    if spoken and _language(track.language) not in spoken:
        reading.warn(f"it has no captions in its own language, so these are in {track.language}")
    elif len(spoken) > 1:
        reading.warn(f"it does not say which language is its own, so this is {track.language}")
    return found


def spoken_languages(info: Info) -> set[str]:
    """Return the language of the original sound, or all that it may be.

    The video's own `language` is that of its best format, which may be a dub. YouTube transcribes
    each dub too, so only the preference that yt-dlp gives to a sound track tells them apart.
    """
    sounds = [
        (each.get("language_preference") or -1, _language(each["language"]))
        for each in info.get("formats") or ()
        if each.get("language") and each.get("acodec") != "none"
    ]
    best = max((preference for preference, _ in sounds), default=0)
    if preferred := {language for preference, language in sounds if preference == best} - {"und"}:
        return preferred
    transcribed = [
        name for name in info.get("automatic_captions") or () if name.endswith(_ORIGINAL)
    ]
    return set(map(_language, [info["language"]] if info.get("language") else transcribed))


def choose_track(info: Info) -> Track:
    """Prefer the spoken language to any other, and written captions to automatic ones."""
    if "entries" in info:
        raise InvalidInput("it is a playlist or a channel: give the address of one video")
    if info.get("is_live"):
        raise InvalidInput("it is still being broadcast: import it once it has ended")
    tracks = [
        Track(name, kind != "subtitles", details)
        for kind in ("subtitles", "automatic_captions")
        for name, forms in (info.get(kind) or {}).items()
        for details in forms
        if name != "live_chat"
    ]
    if not tracks:
        raise InvalidInput("the video has no captions, so there is no text to import")
    readable = [
        track
        for track in tracks
        if track.details.get("ext") in _FORMATS and track.details.get("protocol") in _PROTOCOLS
    ]
    if not readable:
        forms = ", ".join(sorted({str(track.details.get("ext"))[:20] for track in tracks}))
        raise InvalidInput(f"its captions are only in a form that memlane cannot read ({forms})")
    spoken = spoken_languages(info)

    def rank(track: Track) -> tuple[int, ...]:
        language = _language(track.language)
        return (
            "tlang=" in track.details.get("url", ""),  # a machine's translation
            language not in spoken,
            language != "en",
            track.is_automatic,
            _FORMATS.index(track.details["ext"]),
        )

    return min(readable, key=rank)


def _language(tag: str) -> str:
    """Reduce a tag such as `pt-BR`, `de-orig` or `deu` to its two letters."""
    from yt_dlp import utils

    code = re.split("[-_]", tag.lower())[0]
    return str(utils.ISO639Utils.long2short(code) or code)


def _fetch(downloader: Any, info: Info, track: Info) -> bytes:
    """yt-dlp's own downloader sends the headers that a site needs, and joins an HLS playlist's
    pieces with their times. It can only write to a file."""
    track = {"http_headers": info.get("http_headers"), **track}
    if track.get("protocol") == "m3u8" or track["ext"] == "m3u8":
        track |= {"protocol": _HLS, "ext": "vtt"}
    with TemporaryDirectory() as folder:
        path = Path(folder, "captions")
        downloader.dl(str(path), track, subtitle=True)
        data = path.read_bytes()
    if data.startswith(b"#EXTM3U") and track.get("protocol") != _HLS:
        return _fetch(downloader, info, track | {"protocol": "m3u8"})
    return data


def _check_size(progress: Info) -> None:
    if (progress.get("downloaded_bytes") or 0) > CAPTION_BYTES:
        raise InvalidInput(f"its captions are larger than {CAPTION_BYTES // MIB} MB")


def _readable(captions: str | bytes) -> str:
    from yt_dlp import utils

    try:
        text = captions if isinstance(captions, str) else as_text(captions)
        return str(utils.dfxp2srt(text.strip().encode())) if text.lstrip().startswith("<") else text
    except UnicodeError:
        raise InvalidInput("its captions are not UTF-8 text, so memlane cannot read them") from None
    except (ParseError, ValueError):
        return ""


def drafts(reading: Reading, info: Info, captions: str) -> list[Draft]:
    video = f"{info.get('extractor_key', 'Youtube').lower()}/{info['id']}"
    if info.get("extractor_key") in ("Generic", "HTML5MediaEmbed"):  # its id is only a file name
        video = info["webpage_url"]
    day = info.get("upload_date")
    time = moment(info.get("timestamp")) or moment(day and f"{day}T00:00")
    conversation = Conversation(reading, Context(video), info.get("webpage_url") or video)
    for start, text in _parts(cues(captions)):
        clock = f"{start // 3600}:{start // 60 % 60:02}:{start % 60:02}"
        body = f"{info.get('title') or video} [{clock}]\n{text}"
        conversation.said("", body, f"{video}/{start // PART_SECONDS}", time)
    return conversation.drafts


def _parts(lines: Iterable[Cue]) -> Iterator[Cue]:
    parts: dict[int, list[Cue]] = {}
    for cue in lines:
        parts.setdefault(cue[0] // PART_SECONDS, []).append(cue)
    for part in parts.values():
        yield part[0][0], " ".join(text for _, text in part)
