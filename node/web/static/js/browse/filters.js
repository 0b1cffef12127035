// The row of filters, and the banner that says when the past is on show.

import { call } from "../api.js";
import { openDialog } from "../dialog.js";
import { changes, fill, h, icon } from "../dom.js";
import { capital, moment } from "../format.js";
import { on, status } from "../status.js";
import { button, select } from "../widgets.js";
import { momentField } from "./moment.js";
import { choose, clearFilters, isFiltered, onSelection, selection } from "./selection.js";

const SPANS = new Map([
  ["1d", "Past day"],
  ["7d", "Past week"],
  ["30d", "Past month"],
  ["1y", "Past year"],
]);

export function filterBar(signal) {
  const element = h("div.filters", { role: "group", "aria-label": "Filters" });
  const changed = changes();
  let facets = {};

  function draw() {
    const names = (facet) => (facets[facet] ?? []).map(([name]) => name).sort();
    const menus = [
      ["lane", status?.lanes.map((lane) => lane.name) ?? []],
      ...["project", "agent", "machine"].map((facet) => [facet, names(facet)]),
    ];
    if (!changed([menus, selection])) return;
    fill(
      element,
      menus.map(([name, values]) => menu(name, values)),
      timeMenu(),
      button("Retracted", () => choose({ retracted: !selection.retracted }), {
        style: "chip",
        title: "Include retracted shards",
        "aria-pressed": String(Boolean(selection.retracted)),
      }),
      isFiltered() && button("Clear", clearFilters, { style: "quiet" }),
      selection.as_of && pastBanner(),
    );
  }

  async function loadFacets() {
    ({ facets } = await call("facets").catch(() => ({ facets }))); // the list shows failures
    draw();
  }

  draw();
  if (status) loadFacets(); // otherwise the first status asks for them
  on("status", draw, signal);
  on("memory", loadFacets, signal);
  onSelection(draw, signal);
  return element;
}

function chip(label, options, chosen, pick) {
  const onchange = (event) => pick(event.target.value, event.target);
  const attributes = { "aria-label": label, "data-key": label, "data-set": Boolean(chosen) };
  return select({ ...attributes, class: "chip", onchange }, options, chosen);
}

function menu(name, values) {
  const chosen = selection[name];
  const options = [["", `Any ${name}`], ...new Set([...values, chosen].filter(Boolean))];
  return chip(capital(name), options, chosen, (value) => choose({ [name]: value }));
}

function timeMenu() {
  const { after, before } = selection;
  const custom = before || (after && !SPANS.has(after));
  const chosen = custom ? "range" : (after ?? "");
  const options = [["", "Any time"], ...SPANS];
  if (custom)
    options.push(["range", [after, before].map((at) => (at ? moment(at) : "…")).join(" – ")]);
  return chip("Time", [...options, ["ask", "Between…"]], chosen, (value, control) => {
    if (value !== "ask") return choose({ after: value, before: null });
    control.value = chosen;
    askForRange(custom ? selection : {});
  });
}

function askForRange(present) {
  const [from, until] = [momentField("From"), momentField("Until", { wholeDay: true })];
  from.show(present.after);
  until.show(present.before);
  const labelled = (label, { element }) => h("div.field", h("span", label), element);
  openDialog({
    title: "Show what happened between",
    body: [
      labelled("From", from),
      labelled("Until", until),
      h("p.muted", "A date with no time includes that whole day."),
    ],
    verb: "Apply",
    submit() {
      const [after, before] = [from.read(), until.read()];
      if (after && before && after >= before)
        throw new Error("“From” must be earlier than “Until”");
      choose({ after, before });
    },
  });
}

function pastBanner() {
  const text = h("span", "The memory as it was on ", h("strong", moment(selection.as_of)));
  const back = button("Back to now", () => choose({ as_of: null }), { style: "quiet" });
  return h("p.banner.past", icon("clock"), text, back);
}
