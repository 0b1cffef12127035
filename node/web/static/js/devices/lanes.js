// A lane and its members.

import { call } from "../api.js";
import { openDialog } from "../dialog.js";
import { h, icon } from "../dom.js";
import { count } from "../format.js";
import { badge, button, facts, field } from "../widgets.js";
import { confirmChange } from "./decisions.js";
import { invite } from "./pairing.js";

export function laneCard(lane, { members, removed }) {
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
    return memberRow(member, member.this_device ? badge("This device") : removable);
  });
  const former = removed.map((member) => memberRow(member, badge("Removed", "bad")));
  return h("ul.card.rows.lane", { "aria-label": name }, top, current, former);
}

function memberRow({ name, role, key }, end) {
  return h("li.member", h("div", h("span", name), facts(role, h("code", key.slice(0, 8)))), end);
}

export function createLane() {
  const hint = "Its shards are shared with the devices that you invite.";
  openDialog({
    title: "New lane",
    body: field("Name", h("input", { name: "lane", required: true }), hint),
    verb: "Create",
    submit: (form) => call("lane/create", form),
  });
}
