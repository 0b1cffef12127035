"""Adds what became of each batch to the report of a scan or an import."""

from collections.abc import Sequence

from lanes.intake.drafts import UNENCRYPTED, Prepared
from lanes.shards.results import Status
from node.importing.jobs import Batch
from node.importing.types import PROBLEMS, Report


def count_problems(batch: Batch, report: Report) -> None:
    report.skipped += batch.skipped
    report.excluded += batch.excluded
    report.problems += batch.problems[: PROBLEMS - len(report.problems)]
    report.warnings = list(dict.fromkeys(report.warnings + batch.warnings))[:PROBLEMS]


def count_stored(shards: Sequence[Prepared], statuses: Sequence[Status], report: Report) -> None:
    report.duplicate += statuses.count("duplicate")
    report.forgotten += statuses.count("forgotten")
    for shard, status in zip(shards, statuses, strict=True):
        if status == "created":
            report.created += 1
            if shard.sensitivity and UNENCRYPTED not in report.warnings:
                report.warnings.append(UNENCRYPTED)
            report.redactions += shard.redactions
            report.private += shard.private
            report.tool(shard.content.agent or "jsonl").imported += 1


def count_preview(batch: Batch, report: Report, fingerprints: set[bytes]) -> None:
    """Count a dry run's batch. `fingerprints` holds the shards counted so far, and is updated."""
    count_problems(batch, report)
    for shard in batch.shards:
        if shard.content.fingerprint not in fingerprints:
            fingerprints.add(shard.content.fingerprint)
            report.tool(shard.content.agent).would_import += 1
            report.private += shard.private
            report.redactions += shard.redactions
