// The pages that show the node's state, and keep it up to date.

import { coalesced } from "./api.js";
import { changes, fill, h } from "./dom.js";
import { on } from "./status.js";
import { failed, loading } from "./widgets.js";

/** Calls `load` now and at each `event`, and `draw` whenever its answer has changed. */
export function live(signal, load, draw, event = "status") {
  const element = h("div.stack", loading());
  const changed = changes();
  const refresh = coalesced(async () => {
    try {
      const answer = await load();
      if (answer && changed(answer)) fill(element, draw(answer, refresh));
    } catch (error) {
      if (changed(error.message)) fill(element, failed(error, refresh));
    }
  });
  on(event, refresh, signal);
  refresh();
  return { element, refresh };
}

export function page(heading, about, actions, ...content) {
  const names = h("div", h("h1", heading), h("p", about));
  const top = h("header.title", names, h("div.actions", actions));
  return { element: h("div.page", h("div.stack", top, content)) };
}

export function section(name, action, ...content) {
  return h("section", h("div.title", h("h2.label", name), action), content);
}
