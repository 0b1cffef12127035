// A dialog whose request is on its way. Closing it would say that nothing will happen, so it stays
// open until the node has answered.

import { h } from "./dom.js";

const ASK_AGAIN = 300; // A request to stop can overtake the request that it is meant for.

/** Cancel and Esc call `stop`, which makes `work` fail if there is still time. */
export async function holdOpen(dialog, work, stop) {
  const over = new AbortController();
  const note = h("p.muted", { role: "status" });
  const footer = dialog.querySelector("footer");
  let isRefused = false;

  async function askToStop() {
    if (over.signal.aborted) return;
    await stop().catch(() => {}); // If the node is gone, `work` fails and says so.
    setTimeout(askToStop, ASK_AGAIN);
  }

  function refuse(event) {
    event.preventDefault();
    event.stopPropagation();
    if (isRefused) return;
    isRefused = true;
    note.append(stop ? "Stopping, if it is not too late…" : "This has begun, and cannot be stopped.");
    footer.before(note);
    if (stop) askToStop();
  }

  const options = { capture: true, signal: over.signal };
  const cancel = footer.querySelector("[type=button]");
  const offers = dialog.querySelectorAll(".offer");
  dialog.addEventListener("cancel", refuse, options);
  addEventListener("keydown", (event) => event.key === "Escape" && refuse(event), options);
  cancel.addEventListener("click", refuse, options);
  for (const offer of offers) offer.disabled = true;
  try {
    return { answer: await work, wasCancelled: isRefused };
  } finally {
    over.abort();
    note.remove();
    for (const offer of offers) offer.disabled = false;
  }
}
