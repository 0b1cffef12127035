// Sessions in a list: recent work by day and project, and a search's hits by session.

import { excerptOf, row } from "../browse/rows.js";
import { h } from "../dom.js";
import { capital, clock, count, day, happened, time } from "../format.js";
import { badge, badgesOf, facts } from "../widgets.js";

const SHOWN_HITS = 3;

/** `at` is the id of the shard at which the session opens. */
export function sessionAddress(view, id, at) {
  return `#/${view}/session/${encodeURIComponent(id)}${at ? `/${at}` : ""}`;
}

export const sessionTitle = (session) => session.title || "Untitled session";
export const timeOf = (item) => item.ended ?? item.event_time;

export function speakerOf({ kind, role, agent, subagent }) {
  if (kind === "outcome") return "Command";
  if (kind === "title" || kind === "recap") return capital(kind);
  if (subagent) return role === "user" ? "Task for a subagent" : "Subagent";
  return (role === "assistant" && agent) || capital(role || kind);
}

export function sessionRow(session, when) {
  const { id, recap, agent, device, branch, files, commits } = session;
  const work = [
    files.length > 0 && count(files.length, "file"),
    commits.length > 0 && count(commits.length, "commit"),
  ];
  return h(
    "a.hit.session",
    { href: sessionAddress("search", id), "data-key": `session ${id}` },
    h("div.heading", h("strong", sessionTitle(session)), when),
    recap && h("p.excerpt", recap),
    facts(agent, device, branch, ...work),
  );
}

/** Each item is a session, or a shard that is in none. They come newest first. */
export function recentWork(items) {
  const draw = (item) => {
    const when = time(timeOf(item), clock);
    return item.ended ? sessionRow(item, when) : row(item, "search", when);
  };
  return [...Map.groupBy(items, (item) => day(timeOf(item)))].map(([date, ofDay]) => [
    h("h2.label.day", date),
    [...Map.groupBy(ofDay, (item) => item.project)].map(([project, ofProject]) =>
      h("section.group", h("h3.project", project || "No project"), ofProject.map(draw)),
    ),
  ]);
}

/** A session stands where its best hit would. */
export function hitsBySession(hits) {
  return [...Map.groupBy(hits, (hit) => hit.session || hit).values()].map((found) => {
    const [best] = found;
    if (!best.session) return row(best, "search", happened(best));
    const rest = found.slice(SHOWN_HITS);
    return h(
      "section.group.found",
      h(
        "header",
        h("h3", sessionTitle({ title: best.session_title })),
        facts(best.project, best.agent, best.device, best.lane !== "personal" && best.lane),
      ),
      found.slice(0, SHOWN_HITS).map(match),
      rest.length > 0 &&
        h("details", h("summary", `${rest.length} more in this session`), rest.map(match)),
    );
  });
}

function match(hit) {
  const labels = [hit.failed && badge("failed", "bad"), badgesOf(hit)];
  return h(
    "a.hit",
    { href: sessionAddress("search", hit.session, hit.id), "data-key": hit.id },
    h("div.heading", h("strong", speakerOf(hit)), labels, happened(hit)),
    excerptOf(hit),
  );
}
