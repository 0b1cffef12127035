// Showing what an operation would erase, hide or send, and then doing exactly that.

import { call } from "./api.js";
import { openDialog } from "./dialog.js";
import { h } from "./dom.js";
import { capital, number, sentence, titleOf } from "./format.js";
import { holdOpen } from "./underway.js";
import { button, prose, toast } from "./widgets.js";

/**
 * Calls `done` with the answer once the operation has been carried out. If the operation can be
 * stopped on its way, `stop` asks for that.
 */
export async function carryOut(operation, fields, options, confirmed = null) {
  const { verb, danger = true, done, stop } = options;
  const asked = call(operation, { ...fields, plan: confirmed });
  const asking = [...document.querySelectorAll("dialog[open]")].at(-1);
  const { answer, wasCancelled } = asking
    ? await holdOpen(asking, asked, stop)
    : { answer: await asked };
  if (answer.done && wasCancelled) toast("It was too late to cancel.", "warn");
  if (answer.done) return done(answer);
  if (wasCancelled) return;
  const again = (chosen, id) => carryOut(operation, chosen, options, id);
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
