// Inviting another device, and joining one.

import { call } from "../api.js";
import { openDialog } from "../dialog.js";
import { h } from "../dom.js";
import { clock } from "../format.js";
import { carryOut } from "../plan.js";
import { on, status } from "../status.js";
import { command, field, select, toast } from "../widgets.js";

const ROLES = [
  ["admin", "Admin: reads, writes, invites and removes"],
  ["writer", "Writer: reads everything, and writes"],
  ["reader", "Reader: reads everything"],
  ["keeper", "Keeper: relays, and reads only titles and tags"],
];
const usualRole = (lane) => (lane === "personal" ? "admin" : "writer");

export function invite(chosen) {
  const lanes = status.lanes.filter((lane) => lane.role === "admin").map((lane) => lane.name);
  if (!lanes.length) return toast("Only an admin of a lane can invite.");
  const onchange = () => (role.value = usualRole(lane.value));
  const lane = select({ name: "lane", onchange }, lanes, chosen ?? "personal");
  const role = select({ name: "role" }, ROLES, usualRole(lane.value));
  openDialog({
    title: "Invite a device",
    body: [field("Lane", lane), field("Role", role)],
    verb: "Make a code",
    submit: async (form) => showCode(await call("invite", form)),
  });
}

function showCode({ code, lane, role, expires, addresses }) {
  const members = () => status.lanes.find(({ name }) => name === lane)?.members;
  const before = members();
  const places = addresses.slice(0, 3).map((address, at) => [at > 0 && " or ", h("code", address)]);
  const dialog = openDialog({
    title: "Enter this code on the other device",
    body: [
      h("output.pairing-code", { "aria-label": "Pairing code" }, code),
      command(`memlane join ${code}`),
      h(
        "p",
        "It joins ",
        h("strong", lane),
        ` as ${role}. The code works once, until ${clock(expires)}.`,
      ),
      places.length > 0 &&
        h("p.muted", "If it cannot find this device, the address is ", places, "."),
    ],
  });
  const closed = new AbortController();
  dialog.addEventListener("close", () => closed.abort());
  function closeOnceJoined() {
    if (members() <= before) return;
    dialog.close();
    toast(`A device has joined ${lane}.`);
  }
  on("status", closeOnceJoined, closed.signal);
}

export function join() {
  const hint = "Needed only when the two are not on one local network.";
  openDialog({
    title: "Join with a code",
    body: [
      field("Code", h("input", { name: "code", required: true }), "Make one on the other device."),
      field("Address (optional)", h("input", { name: "at", placeholder: "host:7741" }), hint),
    ],
    verb: "Join",
    submit({ code, at }) {
      const fields = { code, at: at.trim() || null };
      return carryOut("join", fields, { verb: "Merge and join", done: reportJoined });
    },
  });
}

function reportJoined({ lane, role, inviter, complete }) {
  toast(`Joined ${lane} as ${role}, with ${inviter}.`);
  if (!complete) toast("The link was lost. The rest follows when it is back.", "warn");
}
