// Elements from the trees that /v1/web/render gives. Only the tags named here can appear.

import { h } from "../dom.js";
import { copyButton } from "../widgets.js";
import { coloured } from "./code.js";

const AS_GIVEN = new Set("p ul blockquote em strong s code thead tbody tr th td".split(" "));

export function markdown(node) {
  if (typeof node === "string") return node;
  const { tag, children = [], detail = "" } = node;
  if (tag === "pre") return codeBlock(children[0], detail);
  const inside = children.map(markdown);
  if (AS_GIVEN.has(tag)) return h(tag, inside);
  if (/^h[1-6]$/.test(tag)) return h("h4", inside);
  switch (tag) {
    case "hr":
      return h(tag);
    case "written":
      return h("div.written", inside);
    case "li":
      return h("li", { value: detail || null }, inside);
    case "ol":
      return h("ol", { start: detail || null }, inside);
    case "table":
      return h("div.table", { tabindex: 0 }, h("table", inside));
    case "a":
      return link(detail, inside);
    case "img":
      return h("span.image", "Image not loaded: ", inside, children[0] && ", ", detail);
    default:
      return h(tag === "plain" ? "div.text.verbatim" : "div.text", inside);
  }
}

function link(address, inside) {
  if (!/^https?:\/\//i.test(address)) return inside;
  const attributes = { href: address, title: address, target: "_blank", rel: "noreferrer" };
  return h("a", attributes, inside);
}

function codeBlock(text, language) {
  const code = h("pre", { tabindex: 0 }, h("code", coloured(text, language.toLowerCase())));
  // What follows a fence is a language's name, or else a path or a command that must be seen.
  const caption = !/^[\w+#-]*$/.test(language) && h("div.written", language);
  return h("div.code", caption, code, copyButton(text, "Copy the code"));
}
