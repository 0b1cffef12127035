// A lane and its members.

import { call } from "../api.js";
import { openDialog } from "../dialog.js";
import { h, icon } from "../dom.js";
import { count } from "../format.js";
import { badge, button, facts, field } from "../widgets.js";
import { confirmChange } from "./decisions.js";
import { invite } from "./pairing.js";

export function laneCard(lane, { members, removed }, { peers, isLive }) {
  const { name, role } = lane;
  const act = (label, action, style, key = name) =>
    button(label, action, { style, key: `${label} ${key}` });
  const leave = () => confirmChange("lane/leave", { lane: name }, "Leave");
  const revoke = (member) => confirmChange("lane/revoke", { lane: name, member }, "Revoke");
  const about = facts(
    count(lane.shards, "shard"),
    count(lane.members, "member"),
    lane.missing > 0 && `${lane.missing} still to arrive`,
    lane.unreadable > 0 && `${lane.unreadable} unreadable here`,
  );
  const top = h(
    "li",
    h("span.avatar", icon("lanes")),
    h("div", h("h3", name), about),
    ["joining", "removed"].includes(role) && badge(role, "warn"),
    name !== "personal" && act("Leave", leave, "quiet"),
    role === "admin" && act("Invite", () => invite(name)),
  );
  const current = members.map((member) => {
    const removable =
      role === "admin" && act("Revoke", () => revoke(member.key), "danger", name + member.key);
    const end = member.this_device ? badge("This device") : removable;
    return memberRow(member, end, isLive && absence(member, peers));
  });
  // A device gets a new key each time it rejoins, so each name is listed only once.
  const byName = new Map(removed.map((member) => [member.name, member]));
  for (const member of members) byName.delete(member.name);
  const former = [...byName.values()].map((member) =>
    memberRow(member, member.left ? badge("Left") : badge("Removed", "bad")),
  );
  return h("ul.card.rows.lane", { "aria-label": name }, top, current, former);
}

/** A reader or keeper cannot write that it has left, and nor can a device that left while away. */
function absence({ name, this_device, recovery_key, connected }, peers) {
  if (this_device || recovery_key || connected) return null;
  const peer = peers.find((each) => each.name === name);
  const successor = peer && successorOf(peer, peers);
  return successor
    ? `${successor.name} now answers at its address. If this is its key from before it rejoined, ` +
        "an admin can revoke it."
    : "Not connected. If it has left unheard, it stays listed until an admin revokes it.";
}

/** The peer that is connected in this one's place, as a device is once it has rejoined. */
export function successorOf({ connected, address, lanes }, peers) {
  if (connected || !address) return null;
  const hasItsLanes = (other) => lanes.every((lane) => other.lanes.includes(lane));
  return peers.find((other) => other.connected && other.address === address && hasItsLanes(other));
}

function memberRow({ name, role, key }, end, note) {
  const about = facts(role, h("code", key.slice(0, 8)));
  return h("li.member", h("div", h("span", name), about, note && h("small.muted", note)), end);
}

export function createLane() {
  const hint = "Its shards are shared with the devices that you invite.";
  openDialog({
    title: "New lane",
    body: field("Name", h("input", { name: "lane", required: true }), hint),
    verb: "Create",
    submit: ({ lane }) => call("lane/create", { lane: lane.trim() }),
  });
}
