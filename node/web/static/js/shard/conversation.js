// A shard among its neighbours in the thread.

import { call } from "../api.js";
import { h, icon } from "../dom.js";
import { capital, happened, moment, time } from "../format.js";
import { badgesOf, facts } from "../widgets.js";
import { markdown } from "./markdown.js";

const RENDERED_CHARS = 32_000; // the node would give longer text back as it is
const MOST_MARKS = 200;
const POSITIONS_PER_MESSAGE = 1024;
const LONG_PART = 1000; // A part that was cut has twice this many characters before redaction.

/** Output is not Markdown, and a later part of a long message may start in the middle of code. */
function isMarkdown(shard, _, neighbours) {
  const isWhole = !shard.belongs_to && !mayContinue(shard, neighbours);
  return isWhole && shard.role !== "tool" && shard.body.length <= RENDERED_CHARS;
}

/** Release 0.1.0 marked a later part only by its position, which an imported row may have too. */
export function mayContinue({ kind, position }, neighbours) {
  if (kind !== "import" || position % POSITIONS_PER_MESSAGE === 0) return false;
  const previous = neighbours.find((other) => other.position === position - 1);
  return previous ? previous.body.length > LONG_PART : position > POSITIONS_PER_MESSAGE;
}

/** The bodies as elements, by shard id. The first shards have first call on the node's limit. */
export async function bodiesOf(shards, verbatim) {
  const short = verbatim ? [] : shards.filter(isMarkdown);
  const { trees } = await call("web/render", { texts: short.map((shard) => shard.body) });
  const parsed = new Map(short.map((shard, index) => [shard.id, trees[index]]));
  const treeOf = ({ id, body }) => parsed.get(id) ?? { tag: "plain", children: [body] };
  return new Map(shards.map((shard) => [shard.id, markdown(treeOf(shard))]));
}

/** `href` leads to a neighbour; the open shard has none, and has `controls`. */
export function message(shard, body, { href, controls }) {
  const speaker = (shard.role === "assistant" && shard.agent) || capital(shard.role || shard.kind);
  const when = happened(shard, moment);
  return h(
    href ? "article.message" : "article.message.open",
    h(
      "header",
      h("strong", speaker),
      href ? [badgesOf(shard), h("a", { href, "data-key": shard.id }, when)] : when,
    ),
    shard.withheld ? h("p.withheld", icon("lock"), "The text of a secret is hidden.") : body,
    shard.amendments.map((amendment) => note("Amended", amendment, "good")),
    shard.retraction && note("Retracted", shard.retraction, "bad"),
    controls && h("footer", controls),
  );
}

function note(verb, { text, device, event_time }, tone) {
  const heading = facts(h("strong", verb), device, time(event_time));
  return h(`aside.note.${tone}`, heading, text && h("p.verbatim", text));
}

/** Mark the words that the search matched, without touching the elements. */
export function highlight(body, words) {
  const ranges = [];
  const walker = document.createTreeWalker(body, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const node = walker.currentNode;
    for (const word of new Set(words)) {
      let at = -1;
      while (ranges.length < MOST_MARKS && (at = node.data.indexOf(word, at + 1)) >= 0) {
        const ends = { startOffset: at, endOffset: at + word.length };
        ranges.push(new StaticRange({ startContainer: node, endContainer: node, ...ends }));
      }
    }
  }
  CSS.highlights?.set("match", new Highlight(...ranges));
  return ranges;
}
