// A session's page: what it was about, what it changed, and its transcript.

import { call, coalesced } from "../api.js";
import { onSelection, selection } from "../browse/selection.js";
import { changes, fill, h, icon } from "../dom.js";
import { count, moment, time } from "../format.js";
import { highlight } from "../shard/conversation.js";
import { markdown } from "../shard/markdown.js";
import { on } from "../status.js";
import { button, empty, facts, failed } from "../widgets.js";
import { sessionActions, showFileHistory } from "./actions.js";
import { sessionTitle } from "./rows.js";
import { transcript } from "./transcript.js";

const PAGE = 5000; // the API's limit

/** `at` is the shard to open at, and `words` are those that the search matched in it. */
export function showSession(pane, { id, at, view, words, signal }) {
  const [header, summary, reading] = [h("header"), h("div.summary"), h("div.reading")];
  const messages = transcript(reading, view, signal);
  const changed = changes();
  reading.tabIndex = 0;
  reading.append(summary, messages.element);

  const refresh = coalesced(async () => {
    const { as_of, retracted } = selection;
    const asked = { session: decodeURIComponent(id), as_of };
    try {
      const [{ session, turns }, handoff] = await Promise.all([
        wholeSession({ ...asked, retracted }),
        call("handoff", asked).catch(() => null), // A session that is all private has none.
      ]);
      if (signal.aborted) return;
      if (changed([session, handoff, as_of])) {
        const verbs = sessionActions(session, handoff, view);
        fill(header, title(view, sessionTitle(session)), about(session, as_of), verbs);
        fill(summary, work(session, view));
      }
      messages.show(turns);
      if (!reading.isConnected) await arrive();
    } catch (error) {
      const isAbsent = error.status === 404;
      // What is being read stays while the node is away, which the frame reports.
      if (signal.aborted || (!error.status && reading.isConnected)) return;
      const why = as_of ? "It had not been learned by then." : "It may have been forgotten.";
      const body = isAbsent ? empty("clock", "Not in the memory", why) : failed(error, refresh);
      fill(pane, h("header", title(view, "Session")), body);
    }
  });

  async function arrive() {
    const match = at && (await messages.reveal(at));
    if (signal.aborted) return;
    fill(pane, header, reading);
    if (!match) return;
    const [first] = highlight(match, words);
    const top = (element) => element.getBoundingClientRect().top;
    // In a message that is taller than the pane, the match itself has to be on the screen.
    const word = first?.startContainer.parentElement ?? match;
    const target = top(word) - top(match) > reading.clientHeight / 2 ? word : match;
    reading.scrollTop += top(target) - top(reading) - reading.clientHeight / 5;
  }

  on("memory", refresh, signal);
  onSelection(refresh, signal);
  refresh();
}

async function wholeSession(asked) {
  let turns = [];
  for (let offset = 0; ;) {
    const page = await call("show/session", { ...asked, limit: PAGE, offset });
    turns = turns.concat(page.turns);
    offset = page.next_offset;
    if (offset === null) return { session: page.session, turns };
  }
}

function title(view, text) {
  const attributes = { href: `#/${view}`, "aria-label": "Close the session", "data-key": "close" };
  return h("div.title", h("div", h("h2", text)), h("a.icon-button", attributes, icon("close")));
}

function about({ project, branch, agent, device, started, shards }, as_of) {
  const past = as_of && h("strong", `as it was on ${moment(as_of)}`);
  return facts(project, branch, agent, device, time(started, moment), count(shards, "shard"), past);
}

function work(session, view) {
  const { recap, files, commits, pull_requests } = session;
  const fold = (noun, items, draw) =>
    items.length > 0 &&
    h(
      "details",
      h("summary", count(items.length, noun)),
      h(
        "ul",
        items.map((item) => h("li", draw(item))),
      ),
    );
  const file = (path) =>
    button(path, () => showFileHistory(path, session, view), {
      style: "quiet",
      title: "Show this file’s history",
    });
  return [
    recap && h("p", recap),
    fold("changed file", files, file),
    fold("commit", commits, ({ sha, subject }) => [h("code", sha), " ", subject]),
    fold("pull request", pull_requests, (url) =>
      markdown({ tag: "a", detail: url, children: [url] }),
    ),
  ];
}
