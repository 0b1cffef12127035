// What was found in each agent's history, and scanning for more.

import { call } from "./api.js";
import { h } from "./dom.js";
import { count, number } from "./format.js";
import { live, page, section } from "./live.js";
import { progressBar } from "./progress.js";
import { refreshStatus, status } from "./status.js";
import { badge, button, command, empty, toast } from "./widgets.js";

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
const COLUMNS = { stored: "Shards kept", found: "Files here", redactions: "Redactions in them" };
const NO_FILES = { found: 0, redactions: 0, not_understood: 0, not_understood_files: [] };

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
  const load = async () => ({ ...(await call("sources")), unembedded: status?.unembedded });
  const others = section(
    "Anything else",
    null,
    h("p.muted", "Chat exports, Markdown and JSON Lines are imported from the terminal."),
    command("memlane import FILE"),
  );
  const action = button("Scan now", scan, { style: "primary" });
  const content = [progressBar(signal), live(signal, load, summary).element, others];
  return page("Sources", "Your agents’ histories on this machine.", action, content);
}

function summary({ sources, stored, excluded, scanned, watching, unembedded }) {
  const known = new Set([...Object.keys(sources), ...Object.keys(stored), ...excluded]);
  const absent = [...TOOLS].filter(([tool]) => !known.has(tool)).map(([, name]) => name);
  if (!known.size) {
    const heading = scanned ? "No histories were found" : "Nothing has been scanned yet";
    return h("div.card", empty("inbox", heading, `A scan looks for ${absent.join(", ")}.`));
  }
  const tools = [...known].sort().map((tool) => ({
    ...NO_FILES,
    ...(!excluded.includes(tool) && sources[tool]),
    name: TOOLS.get(tool) ?? tool,
    stored: stored[tool] ?? 0,
    isExcluded: excluded.includes(tool),
  }));
  const total = (column) => tools.reduce((sum, tool) => sum + tool[column], 0);
  const figure = ([column, label]) => h("div.card", h("b", number(total(column))), label);
  const notes = [
    "Shards come from all of your devices, count once, and are kept when their files go.",
    watching ? "New messages are imported as they are written." : "New messages wait for a scan.",
    unembedded > 0 && `${count(unembedded, "shard")} can be found only by keyword for now.`,
    scanned && absent.length > 0 && `No history is known for ${absent.join(", ")}.`,
  ];
  return [
    h("div.figures", Object.entries(COLUMNS).map(figure)),
    h("section", table(tools), h("p.muted", notes.filter(Boolean).join(" "))),
    unread(
      tools.flatMap((tool) => tool.not_understood_files),
      total("not_understood"),
    ),
  ];
}

function table(tools) {
  const head = ["Agent", ...Object.values(COLUMNS)].map((name) => h("th", { scope: "col" }, name));
  const rows = tools.map((tool) => {
    const flags = [
      tool.isExcluded ? badge("Excluded", "warn") : !tool.found && badge("No files here"),
      tool.not_understood > 0 && badge(`${number(tool.not_understood)} not understood`, "warn"),
    ];
    const cells = Object.keys(COLUMNS).map((column) => h("td", number(tool[column])));
    return h("tr", h("th", { scope: "row" }, tool.name, flags), cells);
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
