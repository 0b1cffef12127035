// What surrounds every view: the sidebar, the banner and the keyboard shortcuts.

import { Unreachable, call } from "./api.js";
import { openDialog } from "./dialog.js";
import { changes, fill, h } from "./dom.js";
import { count, sentence } from "./format.js";
import { ownKey } from "./session.js";
import { failure, needsDecision, on } from "./status.js";
import { prose } from "./widgets.js";

const SHORTCUTS = [
  ["/", "Search"],
  ["↓ ↑", "Move through the list"],
  ["Enter", "Open a session or a shard"],
  ["Esc", "Close it"],
  ["N", "New shard"],
  ["Ctrl Enter", "Save a form"],
  ["?", "This list"],
];
const byId = (id) => document.getElementById(id);
const presenceChanged = changes();
const failureChanged = changes();

export const compose = async () => (await import("./shard/compose.js")).openComposer();

export function startFrame() {
  byId("compose").addEventListener("click", compose);
  byId("theme").addEventListener("click", switchTheme);
  byId("keys").addEventListener("click", showShortcuts);
  byId("sign-out").addEventListener("click", signOut);
  document.addEventListener("keydown", shortcut);
  on("status", showFailure);
  on("status", (status) => status && showPresence(status));
}

function showFailure() {
  if (!failureChanged(failure?.message)) return;
  const advice = failure instanceof Unreachable ? " Run `memlane ui` to start it." : "";
  byId("offline").hidden = !failure;
  fill(byId("offline"), failure && prose(sentence(failure.message) + advice));
}

function showPresence({ device, shards, peers, lanes, unindexed, problems, advice }) {
  const connected = peers.filter((peer) => peer.connected).length;
  const lines = [
    count(shards, "shard") + (unindexed ? ", indexing…" : ""),
    peers.length > 0 && !failure && `${connected} of ${count(peers.length, "peer")} connected`,
  ].filter(Boolean);
  const hasFault = problems.length > 0 || advice.some(({ level }) => level === "fault");
  byId("attention").hidden = !hasFault && !lanes.some(needsDecision);
  if (!presenceChanged([device, lines, !failure])) return;
  const name = h("strong", h(failure ? "i.dot" : "i.dot.good"), h("span", device));
  fill(
    byId("presence"),
    name,
    lines.map((line) => h("p", line)),
  );
}

function switchTheme() {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const other = system === "dark" ? "light" : "dark";
  root.dataset.theme = root.dataset.theme === other ? "" : other;
  localStorage.setItem("theme", root.dataset.theme);
}

function showShortcuts() {
  const rows = SHORTCUTS.map(([keys, effect]) => [
    h(
      "dt",
      keys.split(" ").map((key) => h("kbd", key)),
    ),
    h("dd", effect),
  ]);
  openDialog({ title: "Keyboard shortcuts", body: h("dl.properties", rows) });
}

function signOut() {
  openDialog({
    title: "Sign this browser out?",
    body: h("p", prose("The node keeps running. `memlane ui` signs you in again.")),
    verb: "Sign out",
    submit: async () => call("web/signout", { key: (await ownKey()).key }),
  });
}

function focusSearch() {
  if (byId("query")) byId("query").select();
  else location.hash = "#/search";
  byId("query")?.focus();
}

function shortcut(event) {
  const busy = event.target.closest("input, textarea, select, dialog") || byId("app").hidden;
  const action = { "/": focusSearch, n: compose, "?": showShortcuts }[event.key];
  if (!action || busy || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
}
