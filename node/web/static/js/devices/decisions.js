// What waits for the user in a lane: held envelopes, a mass forget, a contested roster.

import { call } from "../api.js";
import { openDialog } from "../dialog.js";
import { h } from "../dom.js";
import { count, moment, sentence } from "../format.js";
import { carryOut } from "../plan.js";
import { button, facts, prose, toast } from "../widgets.js";

export function confirmChange(operation, fields, verb, danger = true) {
  const done = ({ summary }) => toast(sentence(summary));
  return carryOut(operation, fields, { verb, danger, done });
}

export function decisions({ name: lane, held, pending_forgets, contested, role }) {
  const card = (heading, text, ...actions) =>
    h("section.card.decision", h("div", h("h2", heading), h("p", prose(text))), actions);
  const act = (label, action, style) => button(label, action, { style, key: `${label} ${lane}` });
  const rescue = () => confirmChange("lane/rescue", { lane }, "Bring back", false);
  const erase = () => confirmChange("lane/erase", { lane }, "Erase now");
  // The inviter chose the name, and the command is pasted into a shell.
  const typed = /^\w[\w.@-]*$/.test(lane) ? lane : "LANE";
  return [
    contested &&
      card(
        `${lane} is contested`,
        "Two admins removed each other, so both are out and nothing is erased. " +
          `\`memlane lane fork ${typed} --without MEMBER\` carries the shards into a new lane. ` +
          "Once that is done, leave the old one.",
      ),
    held > 0 &&
      card(
        `${count(held, "envelope")} held in ${lane}`,
        "A member that has been removed wrote this. It has no effect unless an admin accepts it.",
        role === "admin" && act("Review", () => review(lane)),
      ),
    pending_forgets > 0 &&
      card(
        `${count(pending_forgets, "forgotten shard")} not yet erased in ${lane}`,
        "Another device forgot many at once. They are hidden now, and erased after seven days.",
        role === "admin" && act("Bring back", rescue),
        act("Erase now", erase, "danger"),
      ),
  ];
}

async function review(lane) {
  const { envelopes } = await call("lane/accept", { lane });
  openDialog({
    title: "Held envelopes",
    body: [
      h("p", "Choose those that should take effect."),
      h("div.choices", envelopes.map(choice)),
    ],
    verb: "Accept",
    submit(form) {
      const chosen = Object.keys(form);
      if (!chosen.length) throw new Error("choose at least one envelope");
      return confirmChange("lane/accept", { lane, envelopes: chosen }, "Accept");
    },
  });
}

function choice({ id, device, learned_time, entries, forgets, facts: changes }) {
  const box = h("input", { type: "checkbox", name: id, checked: !forgets && !changes.length });
  const holds = facts(
    moment(learned_time),
    entries === 1 ? "1 entry" : `${entries} entries`,
    forgets > 0 && h("strong", `forgets ${count(forgets, "shard")}`),
    ...changes.map((change) => h("strong", change)),
  );
  return h("label", box, h("div", h("strong", device), holds));
}
