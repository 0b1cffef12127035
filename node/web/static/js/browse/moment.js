// A field for a moment, whose time of day is optional. The browser's own datetime-local field has
// no value at all until both halves are typed.

import { h } from "../dom.js";
import { localValue, utcValue } from "../format.js";

/** A date alone means that day's first moment, as in a command, or with `wholeDay` its end. */
export function momentField(label, { id, wholeDay = false } = {}) {
  const limits = { min: "1970-01-01", max: "9998-12-31" };
  const date = h("input", { id, type: "date", "aria-label": label, ...limits });
  const clock = h("input", { type: "time", step: 1, "aria-label": "Time of day (optional)" });
  let shown;

  /** The moment as the API takes it, or null if nothing is typed. Half of one is an error. */
  function read() {
    if (!date.validity.valid || (!date.value && clock.value)) {
      throw new Error(`“${label}” needs a whole date, from 1970 on`);
    }
    if (!clock.validity.valid) throw new Error(`finish the time in “${label}”, or clear it`);
    if (!date.value) return null;
    // The field shows whole seconds, so a moment that was not edited is given back as it came.
    if (shown && localValue(shown) === `${date.value}T${clock.value}`) return shown;
    return utcValue(`${date.value}T${clock.value || (wholeDay ? "24:00" : "00:00")}`);
  }

  function show(at) {
    shown = at;
    [date.value, clock.value] = at ? localValue(at).split("T") : ["", ""];
  }

  return { element: h("span.moment", date, clock), read, show };
}
