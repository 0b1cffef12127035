"""Finds credentials in text and replaces each with `[redacted:RULE-NAME]`."""

from lanes.intake.redaction.redactor import Redactor
from lanes.intake.redaction.spans import Span, marker, replace

__all__ = ["Redactor", "Span", "marker", "replace"]
