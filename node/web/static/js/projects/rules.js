// Changing a project's rules. Each function calls `refresh` once the node has made the change.

import { call } from "../api.js";
import { openDialog } from "../dialog.js";
import { h } from "../dom.js";
import { sentence } from "../format.js";
import { carryOut, warnOf } from "../plan.js";
import { canWrite, status } from "../status.js";
import { field, select, toast } from "../widgets.js";

const COPIED = [
  ["all", "Messages, notes and decisions"],
  ["notes", "Only notes and decisions"],
];

async function change(operation, fields, describe, refresh) {
  const answer = await call(`project/${operation}`, fields);
  toast(describe(answer.name));
  warnOf(answer);
  await refresh();
}

export function exclude(project, refresh) {
  const describe = (name) => `No more of ${name} is imported. What is stored stays.`;
  return change("exclude", { project }, describe, refresh);
}

export function include(project, refresh) {
  const describe = (name) => `The next scan imports what was kept out of ${name}.`;
  return change("include", { project }, describe, refresh);
}

export function part(old, refresh) {
  return change("alias", { old, new: old }, (name) => `${name} stands alone again.`, refresh);
}

export function excludeByName(refresh) {
  const hint = "A name, a domain or a glob such as client-*. It holds on all of your devices.";
  openDialog({
    title: "Exclude a project",
    body: field("Project", h("input", { name: "project", required: true }), hint),
    verb: "Exclude",
    submit: ({ project }) => exclude(project.trim(), refresh),
  });
}

export function alias(project, others, refresh) {
  const sending = h("p.problem", { role: "status" });
  function onchange() {
    const other = others.find(({ domain }) => domain === chosen.value);
    const lanes = [...new Set([...project.routes, ...other.routes])].join(", ");
    sending.textContent = lanes && `A route will then copy both projects to ${lanes}.`;
  }
  const domains = others.map(({ domain, name, folder }) => [domain, `${name}: ${folder || domain}`]);
  const chosen = select({ name: "domain", onchange }, domains);
  onchange();
  const describe = (name) => `${project.name} is now part of ${name}.`;
  openDialog({
    title: `Make ${project.name} part of another project`,
    body: [field("Project", chosen, "The two are searched as one. Part undoes it."), sending],
    verb: "Make them one",
    submit: ({ domain }) => change("alias", { old: project.domain, new: domain }, describe, refresh),
  });
}

export function route({ name, domain, routes, notes_only }, refresh) {
  const isShared = (lane) => lane.name !== "personal" && !lane.hidden && canWrite(lane);
  const lanes = status.lanes.filter(isShared).map((lane) => lane.name);
  if (!lanes.length && !routes.length) return toast("First make or join a lane, under Devices.");
  const options = [...lanes, ...(routes.length ? [["", "None: stop copying"]] : [])];
  function done({ summary }) {
    toast(sentence(summary));
    return refresh();
  }
  openDialog({
    title: `Copy ${name} to a lane`,
    body: [
      field("Lane", select({ name: "lane" }, options, routes[0])),
      field("What is copied", select({ name: "what" }, COPIED, notes_only ? "notes" : "all")),
    ],
    verb: "Continue",
    submit({ lane, what }) {
      const fields = { project: domain, lane, notes_only: what === "notes" };
      return carryOut("project/route", fields, { verb: "Start copying", done });
    },
  });
}
