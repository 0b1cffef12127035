// Search as you type. With nothing typed, it lists recent work.

import { call, pages } from "../api.js";
import { h, icon } from "../dom.js";
import { time } from "../format.js";
import { hitsBySession, recentWork, sessionRow, timeOf } from "../sessions/rows.js";
import { filterBar } from "./filters.js";
import { shardList } from "./list.js";
import { keep, onSelection, selection, viewing } from "./selection.js";

const MOST_HITS = 1000; // the API's limit
const typed = () => viewing.query ?? "";

export function searchView(signal) {
  let listed;
  const input = h("input", {
    id: "query",
    type: "search",
    value: typed(),
    placeholder: "Search your memory",
    "aria-label": "Search your memory",
    autocomplete: "off",
    spellcheck: "false",
    oninput() {
      keep({ query: input.value }, !typed());
      listed = list.restart();
    },
    async onkeydown(event) {
      if (event.key !== "Enter" || event.isComposing) return;
      await listed;
      list.element.querySelector(".hit")?.click();
    },
  });
  onSelection(() => (input.value = typed()), signal);
  const box = h("search.query", icon("search"), input, h("kbd", { "aria-hidden": "true" }, "/"));
  const controls = [h("h1.unseen", "Search"), box, filterBar(signal)];
  const list = shardList({ name: "search", controls, load, draw, signal });
  return list;
}

const load = (limit) => (typed().trim() ? matches(typed(), limit) : recent(limit));

async function matches(query, limit) {
  const asked = { ...selection, query, prefix: /\S$/.test(query) };
  const found = await call("recall", { ...asked, limit: Math.min(limit, MOST_HITS) });
  const { hits, sessions, confident, unknown_words } = found;
  const isCut = hits.length >= MOST_HITS;
  return { hits, sessions, confident, unknown_words, query, isCut };
}

async function recent(limit) {
  const both = await Promise.all([
    pages("sessions", selection, "sessions", limit),
    pages("timeline", { ...selection, sessionless: true }, "hits", limit),
  ]);
  const newest = both.flat().sort((a, b) => new Date(timeOf(b)) - new Date(timeOf(a)));
  return { hits: newest.slice(0, limit), query: "" };
}

function draw({ hits, sessions, confident, unknown_words, query, isCut }) {
  if (!query) return recentWork(hits);
  return [
    doubts(confident, unknown_words),
    sessions.length > 0 && h("h2.label", "Sessions"),
    sessions.map((session) => sessionRow(session, time(session.ended))),
    hits.length > 0 && h("h2.label", confident ? "Best matches" : "Nearest, though not close"),
    hitsBySession(hits),
    isCut && h("p.label", "A search lists no more than these. Add a word or a filter."),
  ];
}

function doubts(confident, unknown) {
  const words = unknown.map((word) => `“${word}”`).join(", ");
  const absent = words && `Nothing here has ${words}.`;
  if (confident) return absent && h("p.label", absent);
  return h("p.banner.doubt", h("span", h("strong", "No close match. "), absent));
}
