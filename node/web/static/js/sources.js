// What was found in each agent's history, and scanning for more.

import { call, coalesced } from "./api.js";
import { changes, fill, h } from "./dom.js";
import { count, number } from "./format.js";
import { progressBar } from "./progress.js";
import { on, refreshStatus, status } from "./status.js";
import { badge, button, command, empty, failed, loading, toast } from "./widgets.js";

const TOOLS = new Map([
  ["claude-code", "Claude Code"],
  ["cline", "Cline"],
  ["codex", "Codex"],
  ["continue", "Continue"],
  ["copilot-cli", "Copilot CLI"],
  ["cursor", "Cursor"],
  ["gemini-cli", "Gemini CLI"],
  ["goose", "Goose"],
  ["kilo-code", "Kilo Code"],
  ["kimi-code", "Kimi Code"],
  ["opencode", "OpenCode"],
  ["pi", "pi"],
  ["qwen-code", "Qwen Code"],
  ["vscode-chat", "VS Code chat"],
]);
const COLUMNS = { found: "Files", imported: "Messages", redactions: "Redactions" };

export async function scan() {
  location.hash = "#/sources";
  const { created, redactions, skipped } = await call("scan");
  const said = [
    created ? `Imported ${count(created, "shard")}.` : "Nothing new was found.",
    redactions > 0 && `Redacted ${count(redactions, "credential")}.`,
    skipped > 0 && `${count(skipped, "record")} could not be read.`,
  ];
  toast(said.filter(Boolean).join(" "));
  await refreshStatus();
}

export function sourcesView(signal) {
  const content = h("div.stack", loading());
  const changed = changes();
  const refresh = coalesced(async () => {
    try {
      const found = await call("sources");
      if (changed([found, status?.unembedded])) fill(content, summary(found));
    } catch (error) {
      changed(null);
      fill(content, failed(error, refresh));
    }
  });
  on("status", refresh, signal);
  const heading = h("div", h("h1", "Sources"), h("p", "Your agents’ histories on this machine."));
  const top = h("header.title", heading, button("Scan now", scan, { style: "primary" }));
  const others = h(
    "section",
    h("h2.label", "Anything else"),
    h("p.muted", "Chat exports, Markdown and JSON Lines are imported from the terminal."),
    command("memlane import FILE"),
  );
  return { element: h("div.page", h("div.stack", top, progressBar(signal), content, others)) };
}

function summary({ sources, scanned, watching }) {
  const tools = Object.entries(sources);
  const names = (list) => list.map(([, name]) => name).join(", ");
  if (!tools.length) {
    const heading = scanned ? "No histories were found" : "Nothing has been scanned yet";
    return h("div.card", empty("inbox", heading, `A scan looks for ${names([...TOOLS])}.`));
  }
  const total = (column) => tools.reduce((sum, [, tool]) => sum + tool[column], 0);
  const figure = ([column, label]) => h("div.card", h("b", number(total(column))), label);
  const absent = [...TOOLS].filter(([tool]) => !(tool in sources));
  const notes = [
    watching ? "New messages are imported as they are written." : "New messages wait for a scan.",
    status?.unembedded > 0 &&
      `${count(status.unembedded, "shard")} can be found only by keyword for now.`,
    absent.length > 0 && `Nothing was found for ${names(absent)}.`,
  ];
  return [
    h("div.figures", Object.entries(COLUMNS).map(figure)),
    h("section", table(tools), h("p.muted", notes.filter(Boolean).join(" "))),
    unread(
      tools.flatMap(([, tool]) => tool.not_understood_files),
      total("not_understood"),
    ),
  ];
}

function table(tools) {
  const head = ["Agent", ...Object.values(COLUMNS)].map((name) => h("th", { scope: "col" }, name));
  const rows = tools.map(([name, tool]) => {
    const flag =
      tool.not_understood > 0 && badge(`${number(tool.not_understood)} not understood`, "warn");
    const cells = Object.keys(COLUMNS).map((column) => h("td", number(tool[column])));
    return h("tr", h("th", { scope: "row" }, TOOLS.get(name) ?? name, flag), cells);
  });
  return h("div.card.table", h("table.counts", h("thead", h("tr", head)), h("tbody", rows)));
}

function unread(files, total) {
  if (!total) return null;
  const list = h(
    "ul.card.rows",
    files.map((file) => h("li", h("code", file))),
  );
  return h("section", h("h2.label", `${count(total, "file")} could not be understood`), list);
}
