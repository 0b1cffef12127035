// The verbs of a shard's page. The page redraws when the status says that the memory has changed.

import { call } from "../api.js";
import { openDialog } from "../dialog.js";
import { h } from "../dom.js";
import { count, date, localValue, utcValue } from "../format.js";
import { carryOut, warnOf } from "../plan.js";
import { canWrite, refreshStatus, status } from "../status.js";
import { button, field, select, toast } from "../widgets.js";
import { reportStored } from "./compose.js";

export function actions(shard, view) {
  const verb = (label, action, options) => button(label, () => action(shard, view), options);
  const toggle = (label, verdict, symbol) => {
    const pressed = shard.own_mark === verdict;
    const options = { symbol, "aria-pressed": String(pressed) };
    return verb(label, () => mark(shard, pressed ? "none" : verdict), options);
  };
  const own = status?.lanes.find((lane) => lane.name === shard.lane);
  const writes = !own || canWrite(own);
  return h(
    "div.actions",
    { role: "group", "aria-label": "Actions" },
    writes && [
      verb("Amend", amend, { symbol: "pen" }),
      verb("Verify", verify, { symbol: "check" }),
      toggle("Useful", "useful", "up"),
      toggle("Wrong", "wrong", "down"),
    ],
    // In a narrow pane these wrap as one, so that Forget is not left alone under Amend.
    h(
      "div.actions",
      verb("Share", share, { style: "quiet" }),
      writes && !shard.retraction && verb("Retract", retract, { style: "quiet" }),
      writes && shard.retraction && verb("Undo retraction", unretract, { style: "quiet" }),
      writes && verb("Forget", forget, { style: "danger" }),
    ),
  );
}

async function revise(operation, fields, said) {
  const answer = await call(operation, fields);
  toast(said);
  warnOf(answer);
}

function amend({ id }) {
  const input = h("textarea", { name: "text", rows: 5, required: true });
  openDialog({
    title: "Amend this shard",
    body: field(
      "Amendment",
      input,
      "The original stays. This is added to it, dated and searchable.",
    ),
    verb: "Amend",
    submit: ({ text }) => revise("amend", { id, text }, "Amended."),
  });
}

function verify({ id, valid_until }) {
  const tomorrow = new Date();
  tomorrow.setDate(tomorrow.getDate() + 1);
  const [min, max] = [localValue(tomorrow).slice(0, 10), "9998-12-30"];
  const input = h("input", { name: "until", type: "date", min, max });
  const withoutDate =
    new Date(valid_until) > Date.now()
      ? `it stays valid until ${date(valid_until)}`
      : "it has no expiry";
  openDialog({
    title: "Record that this is still true",
    body: field(
      "Valid until (optional)",
      input,
      `From that day it ranks below shards that are live. With no date, ${withoutDate}.`,
    ),
    verb: "Verify",
    async submit({ until }) {
      const { state } = await call("verify", { id, valid_until: utcValue(until) });
      toast(state === "live" ? "Verified." : `Verified, but it is still ${state}.`);
    },
  });
}

async function mark({ id }, verdict) {
  await call("mark", { id, verdict, replace: true });
  if (verdict === "none") toast("The mark is taken back.");
  else toast(`Marked ${verdict}. It will rank ${verdict === "useful" ? "higher" : "lower"}.`);
  await refreshStatus();
}

async function unretract({ id }) {
  await revise("retract", { id, undo: true }, "Brought back. Agents can recall it again.");
  await refreshStatus();
}

function retract({ id }) {
  openDialog({
    title: "Retract this shard?",
    body: [
      h("p", "Agents will no longer recall it. It is kept, and the Retracted filter finds it."),
      field("Reason (optional)", h("input", { name: "reason" })),
    ],
    verb: "Retract",
    submit: ({ reason }) => revise("retract", { id, reason }, "Retracted."),
  });
}

function share(shard) {
  const lanes = status.lanes.filter((lane) => canWrite(lane) && lane.name !== shard.lane);
  if (!lanes.length) return toast("There is no other lane to share into. Make one under Devices.");
  const options = lanes.map(({ name, members }) => [name, `${name} (${count(members, "device")})`]);
  openDialog({
    title: "Share into another lane",
    body: [
      h("p", "Every member of that lane gets a copy, with its amendments and history."),
      field("Lane", select({ name: "lane" }, options)),
    ],
    verb: "Share",
    submit({ lane }) {
      const done = (answer) => reportStored(answer, lane);
      return carryOut("share", { id: shard.id, lane }, { verb: "Share", done });
    },
  });
}

function forget({ id }, view) {
  function done(answer) {
    if (answer.forgotten) toast("Forgotten.");
    warnOf(answer);
    location.hash = `#/${view}`;
  }
  return carryOut("forget", { ids: [id] }, { verb: "Forget everywhere", done });
}
