// Devices and lanes, live.

import { call } from "../api.js";
import { h, icon } from "../dom.js";
import { count, sentence } from "../format.js";
import { live, page, section } from "../live.js";
import { progressBar } from "../progress.js";
import { failure, refreshStatus, status } from "../status.js";
import { badge, button, facts, notice, prose, toast } from "../widgets.js";
import { decisions } from "./decisions.js";
import { createLane, laneCard, successorOf } from "./lanes.js";
import { invitationRow, invite, join } from "./pairing.js";
import { recoveryCard } from "./recovery.js";

// These states have a card with buttons instead of the node's advice.
const DECIDED_HERE = ["held", "braked", "contested"];
const isPersonal = (lane) => lane.name === "personal";

export function devicesView(signal) {
  let last = null;
  async function load() {
    if (failure && !last) throw failure;
    if (failure) return { ...last, invitations: [], isLive: false };
    if (!status) return null;
    const { device, listening, problems, advice, warnings } = status;
    const lanes = status.lanes.toSorted((a, b) => isPersonal(b) - isPersonal(a));
    const peers = status.peers.map((peer) => ({ ...peer, bytes_moved: null }));
    const [{ invitations }, ...rosters] = await Promise.all([
      call("invite/list"),
      ...lanes.map(({ name }) => call("lane/members", { lane: name })),
    ]);
    last = { device, listening, problems, advice, warnings, lanes, peers, rosters };
    return { ...last, invitations, isLive: true };
  }
  const actions = [
    button("Join with a code", join),
    button("Invite a device", () => invite(), { style: "primary" }),
  ];
  const content = [progressBar(signal), live(signal, load, overview).element];
  return page("Devices and lanes", "Who shares this memory, and who is in step.", actions, content);
}

function overview(state) {
  const { lanes, peers, rosters, invitations, isLive } = state;
  const others = peers
    .filter((peer) => !successorOf(peer, peers))
    .map((peer) => peerRow(peer, isLive));
  return [
    faults(state),
    lanes.map(decisions),
    section(
      "Devices",
      peers.length > 0 && button("Sync now", sync, { style: "quiet" }),
      h("ul.card.rows", ownRow(state), others),
    ),
    invitations.length > 0 &&
      section("Open invitations", null, h("ul.card.rows", invitations.map(invitationRow))),
    section(
      "Lanes",
      button("New lane", createLane, { style: "quiet", symbol: "plus" }),
      lanes.map((lane, index) => laneCard(lane, rosters[index], state)),
    ),
    section("Recovery key", null, recoveryCard(lanes)),
  ];
}

function faults({ problems, advice, warnings, isLive }) {
  const advised = advice
    .filter(({ state }) => !DECIDED_HERE.includes(state))
    .map(({ lane, level, text }) =>
      notice(`Lane ${lane}: ${text}.`, level === "fault" ? "bad" : "warn"),
    );
  const found = [
    ...problems.map((text) => notice(sentence(text), "bad")),
    ...advised,
    ...warnings.map((text) => notice(sentence(text))),
  ];
  const none = isLive ? "The node reports no faults." : "The node is not answering.";
  return section("Faults and advice", null, found.length ? found : h("p.muted", none));
}

async function sync() {
  const { peers } = await call("sync");
  const reached = peers.filter((peer) => peer.connected && !peer.apart.length).length;
  toast(reached ? `In step with ${count(reached, "device")}.` : "No device is in step.");
  await refreshStatus();
}

function deviceRow(name, about, state) {
  return h("li", h("span.avatar", icon("device")), h("div", h("strong", name), about), state);
}

function ownRow({ device, listening, peers }) {
  const about = facts(peers.length ? listening : "Not paired with any other yet");
  return deviceRow(device, about, badge("This device"));
}

function peerRow(peer, isLive) {
  const about = [
    facts(peer.name && peer.address, peer.lanes.join(", ")),
    peer.error && h("p.muted", prose(sentence(peer.error))),
  ];
  return deviceRow(peer.name || peer.address, about, isLive ? standing(peer) : badge("Unknown"));
}

function standing({ connected, to_send, to_receive, apart }) {
  if (apart.length) return badge(`No longer shares ${apart.join(", ")}`, "warn");
  if (!connected) return badge([h("i.dot"), "Not connected"]);
  if (!to_send && !to_receive) return badge([h("i.dot.good"), "In step"], "good");
  return [
    to_send > 0 && badge(`${count(to_send, "envelope")} behind`, "warn"),
    to_receive > 0 && badge(`${count(to_receive, "envelope")} ahead`, "warn"),
  ];
}
