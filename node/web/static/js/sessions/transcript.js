// The messages of a session. All are in the page, so that the browser's Find works, but only those
// near the screen are laid out and have their Markdown parsed.

import { call } from "../api.js";
import { h, icon } from "../dom.js";
import { happened, moment, time } from "../format.js";
import { markdown } from "../shard/markdown.js";
import { badge, badgesOf, facts } from "../widgets.js";
import { messagesOf, splitMessage } from "./messages.js";
import { speakerOf } from "./rows.js";

const AROUND = 8; // This many messages on each side of the match are parsed before it is shown.
const BATCH = 16;
// A message is drawn again when one of these changes, in it or in its outcomes and amendments.
const DRAWN_FROM =
  "ids body state sensitivity event_time forgotten_before amendments text outcomes commits sha".split(
    " ",
  );

/** `scroller` is the element in which the transcript will scroll. */
export function transcript(scroller, view, signal) {
  const element = h("div.transcript");
  const unparsed = new WeakMap();
  const near = new IntersectionObserver(
    (seen) => parse(seen.filter((each) => each.isIntersecting).map((each) => each.target)),
    { root: scroller, rootMargin: "150% 0px" },
  );
  signal.addEventListener("abort", () => near.disconnect());
  let drawn = new Map();
  let byShard = new Map();

  /** Text stays as it was written if the node does not answer, which the frame reports. */
  async function parse(articles) {
    const waiting = articles.filter((article) => unparsed.has(article));
    while (waiting.length && !signal.aborted) {
      const batch = waiting.splice(0, BATCH);
      const bodies = batch.map((article) => unparsed.get(article));
      const texts = bodies.map((body) => body.textContent);
      const { trees = [] } = await call("web/render", { texts }).catch(() => ({}));
      trees.forEach((tree, index) => {
        if (!unparsed.delete(batch[index])) return;
        near.unobserve(batch[index]);
        bodies[index].replaceWith(markdown(tree));
      });
    }
  }

  function build(message) {
    const { said, steps } = splitMessage(message);
    const body = said && h("div.text.verbatim", said);
    const article = turn(message, body, steps, view);
    // A part that has lost the one before it may start in the middle of code.
    if (body && !message.continues && !message.belongs_to && message.role !== "tool") {
      unparsed.set(article, body);
      near.observe(article);
    }
    return article;
  }

  /** An unchanged message keeps its element, and so the reader's place and what is unfolded. */
  function show(turns) {
    const before = drawn;
    [drawn, byShard] = [new Map(), new Map()];
    for (const message of messagesOf(turns)) {
      const key = JSON.stringify(message, DRAWN_FROM);
      drawn.set(key, before.get(key) ?? build(message));
      for (const id of message.ids) byShard.set(id, drawn.get(key));
    }
    for (const [key, article] of before) {
      if (drawn.has(key)) continue;
      near.unobserve(article);
      article.remove();
    }
    let next = element.firstChild;
    for (const article of drawn.values()) {
      if (article === next) next = next.nextSibling;
      else element.insertBefore(article, next);
    }
  }

  /** Give the element that shows a shard, unfolded and marked, with its neighbours parsed. */
  async function reveal(id) {
    const article = byShard.get(id);
    if (!article) return null;
    const all = [...element.children];
    const at = all.indexOf(article);
    const around = all.slice(Math.max(at - AROUND, 0), at + AROUND);
    await parse(around);
    for (const each of around) each.classList.add("laid-out");
    article.querySelector(".message").classList.add("open");
    const step = article.querySelector(`details[data-shard="${id}"]`);
    if (step) step.open = true;
    return step ?? article;
  }

  return { element, show, reveal };
}

function turn(message, body, steps, view) {
  const { id, role, form, subagent, retraction, withheld } = message;
  const gap = message.forgotten_before && h("p.gap", "Something here was forgotten");
  const link = {
    href: `#/${view}/${id}`,
    title: "Open this shard, to amend, retract or forget it",
  };
  const heading = h(
    "header",
    h("strong", speakerOf(message)),
    form && badge(form.replace("_", " ")),
    badgesOf(message),
    h("a", link, happened(message, moment)),
  );
  const hidden = retraction
    ? h("p.withheld", "This turn was retracted.")
    : h("p.withheld", icon("lock"), "The text of a secret is hidden.");
  const notes = message.amendments.map(({ text, device, event_time }) =>
    h(
      "aside.note.good",
      facts(h("strong", "Amended"), device, time(event_time)),
      h("p.verbatim", text),
    ),
  );
  const commits = message.commits.map(({ sha, subject }) =>
    h("p.step", badge("commit", "good"), " ", h("code", sha), " ", subject),
  );
  const work = [...steps.map((each) => step(each, view)), ...commits];
  const kind = subagent ? ".delegated" : role === "user" ? ".request" : "";
  const content = withheld ? hidden : [body, work.length > 0 && h("div", work), notes];
  return h("div.turn", gap, h(`article.message${kind}`, heading, content));
}

function step({ line, outcome }, view) {
  if (!outcome) return h("p.step", h("code.verbatim", line));
  const { id, body, failed, exit_status, output_withheld } = outcome;
  const label = line ?? body.split("\n", 1)[0];
  return h(
    failed ? "details.step.failed" : "details.step",
    { "data-shard": id },
    h(
      "summary",
      failed && badge(exit_status ? `failed (${exit_status})` : "failed", "bad"),
      h("code", label),
    ),
    h("pre", body),
    facts(
      output_withheld && "Its output was not stored",
      h("a", { href: `#/${view}/${id}` }, "Open this shard"),
    ),
  );
}
