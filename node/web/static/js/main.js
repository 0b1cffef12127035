// Signs in, and then shows the view that the address names.

import { searchView } from "./browse/search.js";
import { restoreView } from "./browse/selection.js";
import { fill } from "./dom.js";
import { capital } from "./format.js";
import { startFrame } from "./frame.js";
import { enrol } from "./session.js";
import { refreshStatus } from "./status.js";
import { failed } from "./widgets.js";

// A view takes a signal that aborts when it is left, and gives { element, open?(...path) }.
const VIEWS = new Map([
  ["search", () => searchView],
  ["timeline", async () => (await import("./browse/timeline.js")).timelineView],
  ["devices", async () => (await import("./devices/page.js")).devicesView],
  ["projects", async () => (await import("./projects/page.js")).projectsView],
  ["hooks", async () => (await import("./hooks.js")).hooksView],
  ["sources", async () => (await import("./sources.js")).sourcesView],
]);
const byId = (id) => document.getElementById(id);
let current = null;
let reason = "This browser is not signed in. This command opens a link that lets it in.";

async function route() {
  if (byId("app").hidden) return;
  restoreView();
  const [, asked, ...path] = location.hash.split("/");
  const name = VIEWS.has(asked) ? asked : "search";
  if (current?.name !== name) {
    current?.leaving.abort();
    const leaving = new AbortController();
    current = { name, leaving, view: show(name, leaving.signal) };
  }
  (await current.view).open?.(...path);
}

async function show(name, signal) {
  document.title = `${capital(name)} · memlane`;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#/${name}` ? "page" : null;
  }
  let view;
  try {
    view = (await VIEWS.get(name)())(signal);
  } catch (error) {
    view = { element: failed(error, () => location.reload()) };
  }
  if (!signal.aborted) fill(byId("view"), view.element);
  return view;
}

function showGate() {
  current?.leaving.abort();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  fill(byId("view"));
  history.replaceState(null, "");
  fill(byId("gate-reason"), reason);
  byId("app").hidden = true;
  byId("gate").hidden = false;
}

async function signIn(link) {
  history.replaceState(null, "", "#/search");
  try {
    if (await enrol(link)) return;
    reason = "That link has been used, or is too old. This command opens a new one.";
  } catch {
    reason = "This browser could not make and keep a key. Update it, or try another, and run:";
  }
}

function registerWorker() {
  const rules = { createScriptURL: () => "/sw.js" };
  const policy = globalThis.trustedTypes?.createPolicy("service-worker", rules) ?? rules;
  navigator.serviceWorker?.register(policy.createScriptURL(""));
}

addEventListener("signedout", showGate);
addEventListener("hashchange", route);
addEventListener("popstate", restoreView);
if (location.hash.startsWith("#link=")) await signIn(location.hash.slice("#link=".length));
byId("app").hidden = false;
startFrame();
await route();
await refreshStatus();
setTimeout(registerWorker, 1000); // starting a worker would hold up the first view
