// Devices and lanes, live.

import { call, coalesced } from "../api.js";
import { changes, fill, h, icon } from "../dom.js";
import { count, sentence } from "../format.js";
import { progressBar } from "../progress.js";
import { on, refreshStatus, status } from "../status.js";
import { badge, button, facts, failed, loading, prose, toast } from "../widgets.js";
import { decisions } from "./decisions.js";
import { createLane, laneCard } from "./lanes.js";
import { invite, join } from "./pairing.js";

const isPersonal = (lane) => lane.name === "personal";

export function devicesView(signal) {
  const content = h("div.stack", loading());
  const changed = changes();
  const refresh = coalesced(async () => {
    if (!status) return;
    const { device, problems } = status;
    const lanes = status.lanes.toSorted((a, b) => isPersonal(b) - isPersonal(a));
    const peers = status.peers.map((peer) => ({ ...peer, bytes_moved: null }));
    if (!changed([lanes, peers, problems])) return;
    try {
      const rosters = await Promise.all(
        lanes.map(({ name }) => call("lane/members", { lane: name })),
      );
      fill(
        content,
        problems.map((text) => h("p.banner", icon("alert"), h("span", prose(sentence(text))))),
        lanes.map(decisions),
        section(
          "Devices",
          peers.length > 0 && button("Sync now", sync, { style: "quiet" }),
          h("ul.card.rows", ownRow(device, peers), peers.map(peerRow)),
        ),
        section(
          "Lanes",
          button("New lane", createLane, { style: "quiet", symbol: "plus" }),
          lanes.map((lane, index) => laneCard(lane, rosters[index])),
        ),
      );
    } catch (error) {
      changed(null);
      fill(content, failed(error, refresh));
    }
  });
  on("status", refresh, signal);
  const top = h(
    "header.title",
    h("div", h("h1", "Devices and lanes"), h("p", "Who shares this memory, and who is in step.")),
    h(
      "div.actions",
      button("Join with a code", join),
      button("Invite a device", () => invite(), { style: "primary" }),
    ),
  );
  return { element: h("div.page", h("div.stack", top, progressBar(signal), content)) };
}

async function sync() {
  const { peers } = await call("sync");
  const reached = peers.filter((peer) => peer.connected).length;
  toast(reached ? `In step with ${count(reached, "device")}.` : "No device could be reached.");
  await refreshStatus();
}

function section(name, action, content) {
  return h("section", h("div.title", h("h2.label", name), action), content);
}

function deviceRow(name, about, state) {
  return h("li", h("span.avatar", icon("device")), h("div", h("strong", name), about), state);
}

function ownRow(name, peers) {
  const about = facts(peers.length ? status.listening : "Not paired with any other yet");
  return deviceRow(name, about, badge("This device"));
}

function peerRow(peer) {
  const about = [
    facts(peer.name && peer.address, peer.lanes.join(", ")),
    peer.error && h("p.muted", prose(sentence(peer.error))),
  ];
  return deviceRow(peer.name || peer.address, about, standing(peer));
}

function standing({ connected, to_send, to_receive }) {
  if (!connected) return badge([h("i.dot"), "Not connected"]);
  if (!to_send && !to_receive) return badge([h("i.dot.good"), "In step"], "good");
  return [
    to_send > 0 && badge(`${count(to_send, "envelope")} behind`, "warn"),
    to_receive > 0 && badge(`${count(to_receive, "envelope")} ahead`, "warn"),
  ];
}
