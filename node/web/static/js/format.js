// Numbers, times and names as people read them, in the browser's locale and zone.

import { h } from "./dom.js";

const DAY = 86_400_000;
const UNITS = [
  ["day", DAY],
  ["hour", 3_600_000],
  ["minute", 60_000],
];

function formatter(options) {
  let made; // making one is slow, and most views need few
  return (time) => (made ??= new Intl.DateTimeFormat(undefined, options)).format(new Date(time));
}

export const date = formatter({ dateStyle: "medium" });
export const day = formatter({ dateStyle: "full" });
export const clock = formatter({ timeStyle: "short" });
export const moment = formatter({ dateStyle: "medium", timeStyle: "short" });

export const number = (value) => value.toLocaleString();
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const sentence = (text) => capital(text).replace(/\.?$/, ".");
export const titleOf = (shard) => shard.title || capital(shard.kind) || "Untitled";

/** "3 hours ago" within a week, and otherwise the date. */
export function ago(time) {
  const age = Date.now() - new Date(time);
  if (age > 7 * DAY || age < -60_000) return date(time);
  const [unit, length] = UNITS.find(([, length]) => age >= length) ?? [];
  return unit ? `${count(Math.floor(age / length), unit)} ago` : "just now";
}

export function time(value, format = ago) {
  return h("time", { datetime: value, title: moment(value) }, format(value));
}

/** When a shard happened. An estimate has a tilde, as it has in the terminal. */
export function happened({ event_time, time_estimated }, format = ago) {
  if (!time_estimated) return time(event_time, format);
  const title = `About ${moment(event_time)}: its source gives no time`;
  return h("time", { datetime: event_time, title }, `~${format(event_time)}`);
}

/** The value that a datetime-local field takes. */
export function localValue(time) {
  const at = new Date(time);
  return new Date(at - at.getTimezoneOffset() * 60_000).toISOString().slice(0, 19);
}

/** A date or datetime-local field's value as the API takes it, or null if there is none. */
export function utcValue(local) {
  return local ? new Date(local.includes("T") ? local : `${local}T00:00`).toJSON() : null;
}
