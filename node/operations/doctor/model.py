"""A finding on the embedding model, if recall has to do without one."""

from lanes.vault import Vault
from node.common.wording import WITHOUT_MODEL
from node.operations.doctor.findings import Finding


async def examine(vault: Vault) -> list[Finding]:
    if problem := vault.care.model_problem:
        fix = "mend that and restart the node, or `memlane config embedding_model --unset`"
        return [Finding("model", "fault", problem, fix)]
    if vault.settings.embedding_model or await vault.care.has_built_in_model():
        return []
    return [Finding("model", "note", WITHOUT_MODEL, "memlane model add")]
