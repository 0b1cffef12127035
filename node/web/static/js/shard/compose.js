// Writing a new shard.

import { call } from "../api.js";
import { clearFilters } from "../browse/selection.js";
import { openDialog } from "../dialog.js";
import { fill, h, icon } from "../dom.js";
import { capital, count } from "../format.js";
import { warnOf } from "../plan.js";
import { canWrite, status } from "../status.js";
import { field, segmented, select, toast } from "../widgets.js";

const MEANINGS = {
  normal: "Searched, and given to agents.",
  private: "Searched, and given to agents only when they ask for private shards.",
  secret: "Never searched or given to agents. Only the title and tags find it.",
};

export function openComposer() {
  const meaning = h("small", MEANINGS.normal);
  const warning = h("p.unencrypted", { id: "unencrypted", role: "status" });
  const labelled = (name) => h("input", { name, "aria-describedby": "unencrypted" });
  const levels = Object.keys(MEANINGS).map((level) => [level, capital(level)]);
  const lanes = status?.lanes.filter(canWrite).map((lane) => lane.name) ?? ["personal"];

  function explain(level) {
    fill(meaning, MEANINGS[level]);
    fill(warning, level !== "normal" && [icon("alert"), "The title and tags are not encrypted."]);
  }

  openDialog({
    title: "New shard",
    body: [
      field("Text", h("textarea", { name: "body", rows: 6, required: true })),
      h("div.field", segmented("sensitivity", "Sensitivity", levels, "normal", explain), meaning),
      h("div.field", field("Title", labelled("title")), warning),
      h(
        "div.pair",
        field("Tags, with commas between", labelled("tags")),
        field("Lane", select({ name: "lane" }, lanes, "personal")),
      ),
    ],
    verb: "Save",
    submit: save,
  });
}

async function save(form) {
  const tags = form.tags.split(",").map((tag) => tag.trim());
  const stored = await call("capture", { ...form, tags: tags.filter(Boolean) });
  reportStored(stored, form.lane);
  clearFilters();
  location.hash = `#/search/${stored.id}`;
}

export function reportStored({ status: outcome, redactions, warnings }, lane) {
  if (outcome === "forgotten") {
    throw new Error("this was forgotten in that lane: `memlane capture --revive` brings it back");
  }
  const redacted = redactions ? `, with ${count(redactions, "credential")} redacted` : "";
  toast(outcome === "duplicate" ? `Already in ${lane}.` : `Saved in ${lane}${redacted}.`);
  warnOf({ warnings });
}
