// What the hooks put into agents' conversations, the newest first.

import { call } from "./api.js";
import { h } from "./dom.js";
import { capital, count, moment, time } from "./format.js";
import { live, page } from "./live.js";
import { badge, empty, facts, prose } from "./widgets.js";

const MOMENTS = {
  start: "Session start",
  compact: "After compaction",
  subagent: "Subagent start",
  prompt: "Prompt",
  failure: "Failure",
  edit: "Edit",
};

export function hooksView(signal) {
  const { element } = live(signal, () => call("injections"), listing);
  return page("Hooks", "The latest things that agents on this machine were told unasked.", null, element);
}

function listing({ injections }) {
  if (injections.length) return h("ul.card.rows", injections.map(row));
  const advice = prose("`memlane connect` adds the hooks to your agents.");
  return h("div.card", empty("hook", "Nothing has been injected lately", advice));
}

function row({ at, agent, session, moment: occasion, project, receipt, ids, bytes }) {
  const shards = ids.map((id) => h("a", { href: `#/search/${id}` }, h("code", id.slice(0, 8))));
  const about = facts(
    time(at, moment),
    agent,
    project,
    session && `session ${session.slice(0, 8)}`,
    count(bytes, "byte"),
  );
  return h(
    "li.injection",
    h("div", h("strong", capital(receipt.replace(/^memlane: /, ""))), about, h("p.links", shards)),
    badge(MOMENTS[occasion] ?? occasion),
  );
}
