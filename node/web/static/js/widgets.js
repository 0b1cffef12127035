// Small parts that every view uses.

import { h, icon } from "./dom.js";
import { sentence } from "./format.js";

const TOAST_TIME = 5000;

export function toast(message, tone = "plain") {
  const element = h(`p.toast.${tone}`, prose(message));
  document.getElementById("toasts").append(element);
  setTimeout(() => element.remove(), tone === "plain" ? TOAST_TIME : 2 * TOAST_TIME);
}

/** The node's messages put commands between backticks. */
export function prose(message) {
  return message.split("`").map((part, index) => (index % 2 ? h("code", part) : part));
}

/** While `action` runs the button is busy and ignores clicks; a failure becomes a toast. */
export function button(label, action, { style = "plain", symbol, key = label, ...rest } = {}) {
  async function onclick() {
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    try {
      await action();
    } catch (error) {
      toast(sentence(error.message), "bad");
    }
    element.ariaBusy = null;
  }
  const attributes = { type: "button", "data-key": key, onclick, ...rest };
  const element = h(`button.button.${style}`, attributes, symbol && icon(symbol), label);
  return element;
}

export function copyButton(text, label) {
  const copy = () => navigator.clipboard.writeText(text).then(() => toast("Copied."));
  const attributes = { type: "button", "aria-label": label, title: label, onclick: copy };
  return h("button.icon-button", attributes, icon("copy"));
}

export function command(text) {
  return h("div.command", h("code", text), copyButton(text, "Copy the command"));
}

export const badge = (text, tone = "plain") => h(`span.badge.${tone}`, text);

export function notice(message, tone = "warn") {
  return h(`p.banner.${tone}`, icon("alert"), h("span", prose(message)));
}

export function badgesOf(shard) {
  return [
    shard.sensitivity !== "normal" && badge([icon("lock"), shard.sensitivity], "warn"),
    shard.state !== "live" && badge(shard.state, "bad"),
    shard.amendments.length > 0 && badge("amended", "good"),
  ];
}

/** Short facts in a row, with dots between them. */
export function facts(...parts) {
  return h(
    "span.facts",
    parts.filter(Boolean).map((part) => h("span", part)),
  );
}

export function empty(symbol, heading, text, ...actions) {
  return h("div.empty", icon(symbol), h("h2", heading), h("p", text), actions);
}

export function failed(error, retry) {
  const message = prose(sentence(error.message));
  return empty("alert", "That did not load", message, button("Try again", retry));
}

export function loading() {
  const bars = Array.from({ length: 4 }, () => h("i"));
  return h("div.loading", { role: "status", "aria-label": "Loading" }, bars);
}

export function field(label, control, hint) {
  return h("div.field", h("label", h("span", label), control), hint && h("small", hint));
}

/** Each option is a value, or a value and its label. */
export function select(attributes, options, chosen) {
  const element = h("select", attributes);
  for (const option of options) {
    const [value, label = value] = [option].flat();
    element.append(h("option", { value, selected: value === chosen }, label));
  }
  return element;
}

/** Radio buttons that look like one switch. Each option is a value and its label. */
export function segmented(name, label, options, chosen, onchange) {
  const choices = options.map(([value, text]) =>
    h("label", h("input", { type: "radio", name, value, checked: value === chosen }), text),
  );
  const changed = (event) => onchange(event.target.value);
  return h(
    "div.segmented",
    { role: "radiogroup", "aria-label": label, onchange: changed },
    choices,
  );
}
