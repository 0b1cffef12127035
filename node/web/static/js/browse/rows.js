// One shard in a list. Its text is shown as written, since an excerpt may start inside code.

import { h, icon } from "../dom.js";
import { titleOf } from "../format.js";
import { badgesOf, facts } from "../widgets.js";

export function row(hit, view, when) {
  const project = !hit.title.includes(hit.project) && hit.project;
  const tags = hit.tags.slice(0, 3).map((tag) => `#${tag}`);
  return h(
    "a.hit",
    { href: `#/${view}/${hit.id}`, "data-key": hit.id },
    h("div.heading", h("strong", titleOf(hit)), badgesOf(hit), when),
    excerptOf(hit),
    facts(hit.role, project, hit.device, hit.lane !== "personal" && hit.lane, ...tags),
  );
}

/** An amended shard's own text may be out of date, so it never stands alone. */
export function excerptOf(hit) {
  if (hit.withheld) return h("p.excerpt.withheld", icon("lock"), "The text is hidden.");
  const latest = hit.amendments.at(-1);
  const amendment = hit.amendment ?? (latest && { excerpt: latest.text, matches: [] });
  return [
    h("p.excerpt", marked(hit)),
    amendment && h("p.amendment", h("b", "Amended: "), marked(amendment)),
  ];
}

/** The API counts code points, where a string's own indexes count UTF-16 units. */
function marked({ excerpt, matches }) {
  const points = Array.from(excerpt);
  const slice = (start, end) => points.slice(start, end).join("");
  const parts = [];
  let reached = 0;
  for (const [start, end] of matches) {
    parts.push(slice(reached, start), h("mark", slice(start, end)));
    reached = end;
  }
  return [...parts, slice(reached)];
}
