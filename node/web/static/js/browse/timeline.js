// Shards by time, on either clock, and the control that turns the memory back.

import { call, coalesced, pages } from "../api.js";
import { fill, h, icon } from "../dom.js";
import { clock, day, happened, moment, sentence, time } from "../format.js";
import { on } from "../status.js";
import { button, segmented } from "../widgets.js";
import { BARS, activityChart } from "./chart.js";
import { filterBar } from "./filters.js";
import { shardList } from "./list.js";
import { momentField } from "./moment.js";
import { row } from "./rows.js";
import { choose, keep, onSelection, selection, viewing } from "./selection.js";

const CLOCKS = [
  ["event", "When it happened"],
  ["learned", "When this machine learned it"],
];
const STEPS = 100;
const chosenClock = () => viewing.by ?? "event";
/** `learned` is the span of a bar that was chosen on that clock. */
const shown = () => ({ ...selection, by: chosenClock(), learned: viewing.learned });

export function timelineView(signal) {
  const [chart, span] = [h("div.chart"), h("div.learned")];
  const asOf = asOfControl(signal);
  const drawChart = coalesced(async () => {
    const asked = { ...shown(), buckets: BARS };
    const { buckets = [] } = await call("activity", asked).catch(() => ({})); // the list shows it
    fill(chart, buckets.length > 0 && activityChart(buckets, narrowTo));
    const widen = () => look({ learned: null });
    fill(span, viewing.learned && learnedBanner(viewing.learned, widen));
  });

  function look(changed) {
    keep(changed, true);
    drawChart();
    return list.restart();
  }

  function narrowTo({ start, end }) {
    if (chosenClock() === "event") choose({ after: start, before: end });
    else look({ learned: [start, end] });
  }

  const changeClock = (by) => look({ by, learned: null });
  const clocks = segmented("clock", "Order by", CLOCKS, chosenClock(), changeClock);
  const heading = h("div.title", h("h1", "Timeline"), clocks);
  const controls = [heading, h("div.card.activity", chart, asOf), filterBar(signal), span];
  const list = shardList({ name: "timeline", controls, load, draw, signal });
  on("memory", drawChart, signal);
  onSelection(drawChart, signal);
  onSelection(() => (clocks.querySelector(`[value=${chosenClock()}]`).checked = true), signal);
  drawChart();
  return list;
}

function learnedBanner([start, end], widen) {
  const text = h("span", "Learned here ", h("strong", `${moment(start)} – ${moment(end)}`));
  return h("p.banner.past", icon("clock"), text, button("Any time", widen, { style: "quiet" }));
}

async function load(limit) {
  const asked = shown();
  return { hits: await pages("timeline", asked, "hits", limit), field: `${asked.by}_time` };
}

function draw({ hits, field }) {
  return hits.map((hit, index) => {
    const newDay = index === 0 || day(hit[field]) !== day(hits[index - 1][field]);
    const when = field === "event_time" ? happened(hit, clock) : time(hit[field], clock);
    return [newDay && h("h2.label", day(hit[field])), row(hit, "timeline", when)];
  });
}

/** A slider from the first thing that this node learned until now, and a field for exact times. */
function asOfControl(signal) {
  let first = Date.now();
  const slider = h("input", {
    type: "range",
    max: STEPS,
    "aria-label": "Turn the memory back",
    oninput() {
      const part = slider.valueAsNumber / STEPS;
      choose({ as_of: part < 1 && new Date(first + part * (Date.now() - first)).toJSON() });
    },
  });
  const exact = momentField("As of", { id: "as-of" });
  const problem = h("p.problem", { role: "alert" });
  function readExact() {
    try {
      choose({ as_of: exact.read() });
      fill(problem);
    } catch (error) {
      fill(problem, sentence(error.message));
    }
  }
  // A half-typed date raises no change event.
  for (const name of ["change", "focusout"]) exact.element.addEventListener(name, readExact);

  function draw() {
    const at = selection.as_of;
    if (!exact.element.contains(document.activeElement)) exact.show(at);
    if (document.activeElement !== slider) {
      slider.value = at ? (STEPS * (new Date(at) - first)) / (Date.now() - first) : STEPS;
    }
    slider.ariaValueText = at ? moment(at) : "Now";
  }

  async function findFirst() {
    const asked = { by: "learned", buckets: 1, retracted: true };
    const { buckets } = await call("activity", asked).catch(() => ({}));
    if (buckets?.length) first = Date.parse(buckets[0].start) + 1; // a Date drops microseconds
    draw();
  }

  draw();
  findFirst();
  on("memory", findFirst, signal);
  onSelection(draw, signal);
  return h("div.as-of", h("label", { for: "as-of" }, "As of"), slider, exact.element, problem);
}
