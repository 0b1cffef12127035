"""The answer to a Codex review, which is JSON, as prose."""

from msgspec import Struct

from node.importing.parsing.decoding import decode_or_none


class Lines(Struct):
    start: int | None = None


class Location(Struct):
    absolute_file_path: str = ""
    line_range: Lines | None = None


class Finding(Struct):
    title: str = ""
    body: str = ""
    code_location: Location | None = None


class Review(Struct):
    findings: list[Finding]
    overall_correctness: str
    overall_explanation: str = ""


def as_prose(reply: str) -> str:
    """Return any other reply unchanged."""
    if not reply.startswith(("{", "```json")):
        return reply
    if not (review := decode_or_none(reply.removeprefix("```json").removesuffix("```"), Review)):
        return reply
    verdict = f"Review: {review.overall_correctness}. {review.overall_explanation}".strip()
    return "\n\n".join((verdict, *map(_finding, review.findings)))


def _finding(finding: Finding) -> str:
    location = finding.code_location or Location()
    line = location.line_range and location.line_range.start
    place = location.absolute_file_path + (f":{line}" if line else "")
    return "\n".join(filter(None, (finding.title, place, finding.body)))
