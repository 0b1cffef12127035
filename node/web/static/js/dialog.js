// Modal forms. A failure is shown in the form, so that nothing typed is lost.

import { fill, h } from "./dom.js";
import { sentence } from "./format.js";
import { refreshStatus } from "./status.js";
import { prose } from "./widgets.js";

const TYPED = "textarea, input:not([type])";
let opened = 0;

function hasDraft(form) {
  const fields = [...form.querySelectorAll(TYPED)];
  return fields.some((field) => field.value.trim() !== field.defaultValue.trim());
}

/** `submit` gets the form's values. Without one, the dialog only informs. */
export function openDialog({ title, body, verb, danger = false, submit }) {
  const id = `dialog-${++opened}`;
  const problem = h("p.problem", { role: "alert" });
  const close = () => dialog.close();
  const go = submit && h(`button.button.${danger ? "destructive" : "primary"}`, verb);
  const cancel = h("button.button", { type: "button", onclick: close }, go ? "Cancel" : "Close");

  async function onsubmit(event) {
    event.preventDefault();
    if (go.ariaBusy) return;
    go.ariaBusy = "true";
    fill(problem);
    try {
      await submit(Object.fromEntries(new FormData(form)));
      close();
      refreshStatus();
    } catch (error) {
      fill(problem, prose(sentence(error.message)));
    }
    go.ariaBusy = null;
  }

  function onkeydown(event) {
    if (go && event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
    if (event.key === "Escape" && !event.isComposing && hasDraft(form)) askToDiscard(event);
  }

  // The key is caught, and not the dialog's `cancel` event, which a second press would override.
  function askToDiscard(event) {
    event.preventDefault();
    const answer = (label, onclick) => h("button.button", { type: "button", onclick }, label);
    const keep = answer("Keep editing", () => {
      fill(problem);
      form.querySelector(TYPED).focus();
    });
    fill(problem, h("span.actions", "Discard what you typed?", keep, answer("Discard", close)));
    keep.focus();
  }

  // Browsers would otherwise keep what is typed, or send it to a spelling service.
  const form = h(
    "form",
    { autocomplete: "off", spellcheck: "false", onsubmit },
    h("h2", { id }, title),
    body,
    problem,
    h("footer", cancel, go),
  );
  const attributes = { "aria-labelledby": id, onkeydown, onclose: () => dialog.remove() };
  const dialog = h("dialog", attributes, form);
  document.body.append(dialog);
  dialog.showModal();
  if (danger || !go) cancel.focus();
  return dialog;
}
