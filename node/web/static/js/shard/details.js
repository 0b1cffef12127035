// What is known about a shard, and all that has happened to it.

import { h } from "../dom.js";
import { capital, happened, moment, time } from "../format.js";
import { badge, copyButton, facts } from "../widgets.js";

const DONE = new Map([
  ["capture", "Captured"],
  ["amend", "Amended"],
  ["retract", "Retracted"],
  ["forget", "Forgotten"],
  ["verify", "Verified"],
  ["mark", "Marked"],
  ["link", "Linked"],
]);
const EFFECTS = { forgotten: "erased", held: "held", unreadable: "unreadable", none: "no effect" };

export function details(shard, view) {
  const at = (value) => value && time(value, moment);
  const marks = shard.useful + shard.wrong > 0 && `${shard.useful} useful, ${shard.wrong} wrong`;
  const links = shard.links.map(({ relation, id }) => [
    capital(relation.replaceAll("_", " ")),
    h("a", { href: `#/${view}/${id}` }, h("code", id.slice(0, 12))),
  ]);
  const rows = [
    ["Happened", [happened(shard, moment), shard.time_estimated && " (estimated)"]],
    ["Learned here", at(shard.learned_time)],
    ["Verified", at(shard.last_verified)],
    ["Valid until", at(shard.valid_until)],
    ["Lane", shard.lane],
    ["Project", shard.domain || shard.project],
    ["Branch", shard.branch],
    ["Written by", facts(shard.agent, shard.user, shard.device)],
    ["Source", shard.source && h("code", shard.source)],
    ["Marks", marks],
    ...links,
    ["Id", h("span.id", h("code", shard.id), copyButton(shard.id, "Copy the id"))],
  ];
  const known = rows.filter(([, value]) => value);
  const list = h(
    "dl.properties",
    known.map(([name, value]) => [h("dt", name), h("dd", value)]),
  );
  return h("section", h("h3.label", "Details"), list);
}

function whatWasDone({ kind, text }, previous) {
  if (kind === "mark" && text === "none") return "Mark taken back";
  if (kind === "capture" && previous) return "Captured again";
  return [DONE.get(kind) ?? "Unknown entry", ["mark", "link"].includes(kind) && ` ${text}`];
}

export function historyOf(events) {
  const items = events.map((event, index) => {
    const { device, event_time, learned_time, effect } = event;
    const verb = whatWasDone(event, events[index - 1]);
    return h(
      "li",
      h(
        "p",
        h("strong", verb),
        " on ",
        h("span", device),
        effect in EFFECTS && badge(EFFECTS[effect]),
      ),
      facts(event_time && moment(event_time), `learned ${moment(learned_time)}`),
    );
  });
  return h("section", h("h3.label", "History"), h("ol.history", items));
}
