// Showing what an operation would erase, hide or send, and then doing exactly that.

import { call } from "./api.js";
import { openDialog } from "./dialog.js";
import { h } from "./dom.js";
import { capital, number, sentence, titleOf } from "./format.js";
import { button, prose, toast } from "./widgets.js";

/** Calls `done` with the answer once the operation has been carried out. */
export async function carryOut(operation, fields, { verb, danger = true, done }, confirmed = null) {
  const answer = await call(operation, { ...fields, plan: confirmed });
  const again = (chosen, id) => carryOut(operation, chosen, { verb, danger, done }, id);
  if (answer.done) return done(answer);
  const { plan } = answer;
  async function take({ option }) {
    await again({ ...fields, [option]: true });
    dialog.close();
  }
  const dialog = openDialog({
    title: plan.question,
    body: [
      plan.changed && h("p.problem", "Things have changed since you were asked."),
      plan.effects.map(effect),
      plan.irreversible.map((text) => h("p", h("strong", prose(text)))),
      plan.notes.map((text) => h("p.muted", prose(text))),
      plan.offers.map((offer) => button(capital(offer.text), () => take(offer), { style: "offer" })),
    ],
    verb,
    danger,
    submit: () => again(fields, plan.id),
  });
}

export function warnOf({ warnings }) {
  for (const warning of warnings) toast(sentence(warning), "warn");
}

function effect({ text, shards, samples }) {
  const more = samples.length > 0 && shards - samples.length;
  return [
    h("p", prose(text)),
    samples.map((hit) => h("blockquote", h("strong", titleOf(hit)), h("p", hit.excerpt))),
    more > 0 && h("p.muted", `…and ${number(more)} more`),
  ];
}
