// What can be done with a whole session, and the history of a file that it changed.

import { call, pages } from "../api.js";
import { selection } from "../browse/selection.js";
import { openDialog } from "../dialog.js";
import { h } from "../dom.js";
import { count, moment, time } from "../format.js";
import { carryOut, warnOf } from "../plan.js";
import { canWrite, status } from "../status.js";
import { button, facts, field, select, toast } from "../widgets.js";
import { sessionAddress, sessionTitle } from "./rows.js";

/** `handoff` was fetched beforehand, since some browsers let a page copy only right at a click. */
export function sessionActions(session, handoff, view) {
  const copier = (label, text, said) =>
    button(label, () => navigator.clipboard.writeText(text).then(() => toast(said)), {
      symbol: "copy",
    });
  return h(
    "div.actions",
    { role: "group", "aria-label": "Actions" },
    handoff && copier("Hand-off", handoff.text, "Copied. Paste it into any agent to carry on."),
    handoff?.resume && copier("Resume command", handoff.resume, "Copied. Run it in a terminal."),
    h(
      "div.actions",
      button("Export", () => download(session), { style: "quiet" }),
      !selection.as_of && [
        button("Share", () => share(session), { style: "quiet" }),
        button("Forget", () => forget(session, view), { style: "danger" }),
      ],
    ),
  );
}

async function download({ id }) {
  const { name, text } = await call("export/session", { session: id, as_of: selection.as_of });
  const href = URL.createObjectURL(new Blob([text], { type: "text/markdown" }));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  toast("Exported. The file is not encrypted, and forgetting does not reach it.");
}

function share({ id }) {
  const lanes = status.lanes.filter((lane) => canWrite(lane) && lane.name !== "personal");
  if (!lanes.length) return toast("There is no other lane to share into. Make one under Devices.");
  const names = lanes.map((lane) => lane.name);
  const tick = h("input", { type: "checkbox", name: "outcomes" });
  openDialog({
    title: "Share this session",
    body: [
      field("Lane", select({ name: "lane" }, names)),
      h("label.tick", tick, "Also the output of its commands"),
    ],
    verb: "Continue",
    submit({ lane, outcomes }) {
      function done(answer) {
        const copied = `Copied ${count(answer.shared, "shard")} into ${lane}.`;
        toast(answer.shared ? copied : `Nothing new was copied into ${lane}.`);
        warnOf(answer);
      }
      const fields = { session: id, lane, outcomes: Boolean(outcomes) };
      return carryOut("share", fields, { verb: "Share", done });
    },
  });
}

function forget({ id }, view) {
  function done(answer) {
    toast(`Forgot ${count(answer.forgotten, "shard")}.`);
    warnOf(answer);
    location.hash = `#/${view}`;
  }
  return carryOut("forget", { session: id }, { verb: "Forget everywhere", done });
}

/** Other projects may have a file of the same name, so only this session's is looked in. */
export async function showFileHistory(path, { domain, project }, view) {
  // A relative path would match any that ends with it, and an absolute one only the longest stored.
  const whole = /^([/\\~]|.:)/.test(path) ? path : `/-/${path}`;
  const asked = { path: whole, project: domain || project || null, as_of: selection.as_of };
  const sessions = await pages("blame", asked, "sessions", Infinity);
  const entry = (session) =>
    h(
      "a.hit",
      { href: sessionAddress(view, session.id), onclick: () => dialog.close() },
      h("div.heading", h("strong", sessionTitle(session)), time(session.ended, moment)),
      h("p.excerpt", session.prompt),
      facts(session.agent, session.device, session.branch, session.path !== path && session.path),
    );
  const dialog = openDialog({
    title: `History of ${path}`,
    body: [
      h("p.muted", `Changed in ${count(sessions.length, "session")}, for these requests.`),
      h("div.file-history", sessions.map(entry)),
    ],
  });
  dialog.scrollTop = 0;
}
