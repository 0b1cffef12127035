// Projects, with the rules that join them, keep them from import and copy them to a lane.

import { call } from "../api.js";
import { h } from "../dom.js";
import { count, sentence } from "../format.js";
import { live, page, section } from "../live.js";
import { badge, button, empty, facts, notice } from "../widgets.js";
import { alias, exclude, excludeByName, include, part, route } from "./rules.js";

export function projectsView(signal) {
  const content = live(signal, () => call("project/list"), listing, "memory");
  const add = button("Exclude by name", () => excludeByName(content.refresh));
  return page("Projects", "What is imported, and where it is copied.", add, content.element);
}

function listing({ projects, exclusions, warnings }, refresh) {
  const rows = projects.map((project) => projectRow(project, projects, refresh));
  const rules = exclusions.map((exclusion) => exclusionRow(exclusion, refresh));
  return [
    warnings.map((text) => notice(sentence(text))),
    rows.length > 0
      ? h("ul.card.rows.wrapping", { "aria-label": "Projects" }, rows)
      : h("div.card", empty("folder", "No projects yet", "A scan finds them in your histories.")),
    rules.length > 0 && section("Not imported", null, h("ul.card.rows", rules)),
  ];
}

function projectRow(project, projects, refresh) {
  const { name, domain, shards, aliases, folder, excluded, routes, notes_only } = project;
  const act = (label, action, key = domain) =>
    button(label, action, { style: "quiet", key: `${label} ${key}` });
  const others = projects.filter((other) => other !== project);
  const about = h(
    "div",
    h(
      "h3",
      name,
      excluded && badge("Excluded", "warn"),
      routes.map((lane) => badge(`${notes_only ? "Notes copied" : "Copied"} to ${lane}`, "good")),
    ),
    facts(count(shards, "shard"), domain !== name && domain, folder),
    aliases.map((old) =>
      h("p.muted", "Includes ", h("code", old), act("Part", () => part(old, refresh), old)),
    ),
  );
  const actions = h(
    "span.actions",
    others.length > 0 && act("Alias", () => alias(project, others, refresh)),
    act("Route", () => route(project, refresh)),
    excluded
      ? act("Include", () => include(domain, refresh))
      : act("Exclude", () => exclude(domain, refresh)),
  );
  return h("li", about, actions);
}

function exclusionRow({ pattern, device }, refresh) {
  const options = { style: "quiet", key: `Lift ${pattern}` };
  return h(
    "li",
    h("div", h("code", pattern)),
    device
      ? h("span.muted", `In the settings of ${device}`)
      : button("Include", () => include(pattern, refresh), options),
  );
}
