// What search and the timeline show: the filters that they share, and what is typed. It is kept in
// the state of the tab's history entry, so that a reload and Back find it and the address has none.

import { coalesced } from "../api.js";

const WRITE_GAP = 100; // Browsers refuse a page that rewrites its history too often.
const GESTURE = 700;
const events = new EventTarget();
let lastGesture = -Infinity;

/** Fields of the API's Selection, and nothing that is empty. */
export const selection = {};
/** The rest of the view: the search's `query`, and the clock that the timeline goes `by`. */
export const viewing = {};

/** Back undoes each choice. A drag or a run of keys in As of counts as one. */
export function choose(changed) {
  const before = JSON.stringify(selection);
  for (const [name, value] of Object.entries(changed)) {
    if (value) selection[name] = value;
    else delete selection[name];
  }
  if (JSON.stringify(selection) === before) return;
  const isGesture = changed.as_of && Object.keys(changed).length === 1;
  record(!isGesture || performance.now() - lastGesture > GESTURE);
  lastGesture = isGesture ? performance.now() : -Infinity;
  events.dispatchEvent(new Event("change"));
}

/** `isStep` says that Back should undo this change. */
export function keep(changed, isStep) {
  Object.assign(viewing, changed);
  record(isStep);
}

export const isFiltered = () => Object.keys(selection).length > 0;

export function clearFilters() {
  choose(Object.fromEntries(Object.keys(selection).map((name) => [name, null])));
}

export function onSelection(listener, signal) {
  events.addEventListener("change", listener, { signal });
}

/** Take the view from the current history entry. A link's new entry inherits the present view. */
export function restoreView() {
  const saved = history.state;
  if (!saved) return history.replaceState({ selection, viewing }, "");
  if (JSON.stringify(saved) === JSON.stringify({ selection, viewing })) return;
  for (const [name, part] of Object.entries({ selection, viewing })) {
    for (const key of Object.keys(part)) delete part[key];
    Object.assign(part, saved[name]);
  }
  events.dispatchEvent(new Event("change"));
}

function record(isStep) {
  if (isStep) history.pushState({ selection, viewing }, "");
  else rewriteEntry();
}

const rewriteEntry = coalesced(() => {
  history.replaceState({ selection, viewing }, "");
  return new Promise((resolve) => setTimeout(resolve, WRITE_GAP));
});
