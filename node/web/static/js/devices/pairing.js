// Inviting another device, and joining one.

import { call, coalesced } from "../api.js";
import { openDialog } from "../dialog.js";
import { changes, fill, h } from "../dom.js";
import { clock, sentence } from "../format.js";
import { carryOut } from "../plan.js";
import { on, refreshStatus, status } from "../status.js";
import { button, command, facts, field, notice, select, toast } from "../widgets.js";

const ROLES = [
  ["admin", "Admin: reads, writes, invites and removes"],
  ["writer", "Writer: reads everything, and writes"],
  ["reader", "Reader: reads everything"],
  ["keeper", "Keeper: relays, and reads only titles and tags"],
];
const CLOSED =
  "This code no longer works. It has expired, was withdrawn or guessed at too often, " +
  "or the node has restarted. Make a new one.";
const UNKNOWN = "The node is not answering. A code ends when its node stops.";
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

function showCode({ code, lane, role, expires, addresses, warnings }) {
  const places = addresses.slice(0, 3).map((address, at) => [at > 0 && " or ", h("code", address)]);
  const working = h(
    "div.invitation",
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
    warnings.map((text) => notice(sentence(text))),
  );
  const body = h("div", { "aria-live": "polite" }, working);
  const dialog = openDialog({ title: "Enter this code on the other device", body });
  const closed = new AbortController();
  dialog.addEventListener("close", () => closed.abort());
  const changed = changes();
  const follow = coalesced(async () => {
    const state = await call("invite/show", { code }).catch(() => null);
    if (closed.signal.aborted || !changed(state)) return;
    if (!state?.used_by) return fill(body, state?.open ? working : notice(state ? CLOSED : UNKNOWN));
    dialog.close();
    toast(`${state.used_by} has joined ${lane}.`);
  });
  on("status", follow, closed.signal);
}

export function invitationRow({ slot, lane, role, expires }) {
  const withdraw = () => call("invite/cancel", { code: slot }).then(refreshStatus);
  const about = facts(`${lane}, as ${role}`, `until ${clock(expires)}`);
  const options = { style: "danger", key: `Withdraw ${slot}` };
  return h("li", h("div", h("code", `${slot}-…`), about), button("Withdraw", withdraw, options));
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
      const stop = () => call("join/cancel");
      return carryOut("join", fields, { verb: "Merge and join", done: reportJoined, stop });
    },
  });
}

function reportJoined({ lane, role, inviter, complete }) {
  toast(`Joined ${lane} as ${role}, with ${inviter}.`);
  if (!complete) toast("The link was lost. The rest follows when it is back.", "warn");
}
