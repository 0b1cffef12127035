from lanes.intake.drafts import Draft
from lanes.vault import Vault, VaultSettings
from node.operations.advice import advise


async def test_a_hidden_lane_is_explained_and_left_out_of_the_total(tmp_path):
    async with Vault(tmp_path, VaultSettings("a")) as vault:
        log = vault._storage.log
        lane = await vault.peering.drive(log.create, "personal.hidden", "a")
        await vault.capture(Draft("kept out of sight"), "personal.hidden")
        await vault.peering.drive(log.update, lane, hidden=True)
        await vault.capture(Draft("in plain view"), "personal")
        await vault.settle()
        summary = await vault.summary()
    assert (summary.shards, [lane.hidden for lane in summary.lanes]) == (1, [False, True])
    [advice] = [each for each in advise(summary.lanes) if each.lane == "personal.hidden"]
    assert advice.text.startswith("this device is hiding 1 shard that the other side")
