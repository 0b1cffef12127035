// A list of shards or sessions that stays up to date, and the pane in which one opens.

import { coalesced } from "../api.js";
import { changes, fill, h } from "../dom.js";
import { count } from "../format.js";
import { on } from "../status.js";
import { button, empty, failed, loading } from "../widgets.js";
import { clearFilters, isFiltered, onSelection } from "./selection.js";

const PAGE = 20;

/** `load(limit)` gives { hits, sessions?, query? }, and `draw` turns that into rows. */
export function shardList({ name, controls, load, draw, signal }) {
  const results = h("div.results", loading());
  const announcer = h("p.unseen", { role: "status" });
  const pane = h("section.pane", { "aria-label": "Reader", tabindex: -1, hidden: true });
  const list = h("div.list", { onkeydown: moveFocus }, h("header", controls), announcer, results);
  const element = h("div.browse", list, pane);
  const changed = changes();
  let limit = PAGE;
  let openId = "";
  let leaving = new AbortController();

  const refresh = coalesced(async () => {
    try {
      const found = await load(limit);
      const { hits, sessions = [] } = found;
      const listed = hits.length + sessions.length;
      const shown = hits.map((hit) => ({ ...hit, body: null, score: null, utility: null }));
      if (!changed([{ ...found, hits: shown }, isFiltered(), limit])) return;
      const more = hits.length >= limit && button("Show more", showMore);
      fill(results, listed ? [draw(found), more] : await nothing(found.query));
      fill(announcer, `${count(listed, "result")} listed`);
      results.dataset.query = found.query ?? "";
      markOpen();
    } catch (error) {
      changed(null);
      fill(results, failed(error, refresh));
    }
  });

  function showMore() {
    limit *= 2;
    return refresh();
  }

  function restart() {
    limit = PAGE;
    results.scrollTop = 0;
    return refresh();
  }

  function markOpen() {
    for (const hit of results.querySelectorAll(".hit")) {
      hit.ariaCurrent = hit.dataset.key === openId ? "true" : null;
    }
  }

  /** The address has a shard's id, or "session", a session's id and perhaps a shard's. */
  async function open(id = "", session = "", at = "") {
    const previous = results.querySelector(".hit[aria-current]");
    leaving.abort();
    leaving = new AbortController();
    const left = AbortSignal.any([signal, leaving.signal]);
    openId = session ? at || `session ${decodeURIComponent(session)}` : id;
    pane.hidden = !id;
    fill(pane, id && loading());
    markOpen();
    if (!id) return (previous ?? list.querySelector("#query"))?.focus();
    if (!list.checkVisibility()) pane.focus();
    const marks = results.querySelectorAll(".hit[aria-current] mark");
    const words = Array.from(marks, (mark) => mark.textContent);
    const show = session
      ? (await import("../sessions/page.js")).showSession
      : (await import("../shard/page.js")).showShard;
    if (!left.aborted) show(pane, { id: session || id, at, view: name, words, signal: left });
  }

  function closeOnEscape(event) {
    const elsewhere = event.target.closest("dialog, input");
    if (event.key === "Escape" && openId && !elsewhere) location.hash = `#/${name}`;
  }

  document.addEventListener("keydown", closeOnEscape, { signal });
  on("memory", refresh, signal);
  onSelection(restart, signal);
  refresh();
  return { element, open, restart };
}

async function nothing(query) {
  if (isFiltered()) {
    const clear = button("Clear the filters", clearFilters);
    return empty("search", "Nothing found", "No shard fits these filters.", clear);
  }
  if (query) return empty("search", "Nothing found", "Try other words, or fewer of them.");
  return (await import("./welcome.js")).welcome();
}

function moveFocus(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const stops = [
    ...event.currentTarget.querySelectorAll("#query, .hit:not(details:not([open]) *)"),
  ];
  const at = stops.indexOf(event.target);
  if (!step || at < 0 || event.isComposing) return;
  event.preventDefault();
  stops[at + step]?.focus();
}
