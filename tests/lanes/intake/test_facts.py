import msgspec
import pytest

from lanes.intake.drafts import Draft
from lanes.intake.facts import NO_FACTS, Facts, facts_of, to_extra
from lanes.intake.prepare import attachment_fingerprint, prepare, redact_content
from lanes.intake.redaction import Redactor
from protocol import limits
from protocol.entries import Content


@pytest.mark.parametrize("junk", [b"", b"\xc1", b"\x81\xa5files\x01", b"\x81\xa4form\xa1\xff"])
def test_junk_reads_as_no_facts(junk):
    assert facts_of(Content(extra={"facts": junk})) == NO_FACTS


def test_too_many_facts_are_cut_to_fit():
    files = tuple(f"src/module{n}.py" for n in range(2000))
    extra = to_extra(Facts(files=files, folder="x" * 5000, exit_status=0))
    assert len(msgspec.msgpack.encode(extra)) <= limits.FIELD_BYTES
    facts = facts_of(Content(extra=extra))
    assert (facts.files[:100], facts.exit_status) == (files[:100], 0)


def test_facts_are_redacted_when_stored_and_again_later():
    draft, redactor = (
        Draft("a", record="r", facts=Facts(files=("ACME-7.txt",))),
        Redactor(["ACME-7"]),
    )
    later = redact_content("", (), prepare(draft, Redactor())[0].content, redactor)[2]
    for content in (prepare(draft, redactor)[0].content, later):
        assert facts_of(content).files == ("[redacted:custom].txt",)


def test_an_attachments_fingerprint_is_frozen():
    assert attachment_fingerprint(bytes(32), 1).hex()[:16] == "f596ddb3e4d58746"
