// Calling the node's /v1 operations.

import { SignedOut, newSession } from "./session.js";

export class Unreachable extends Error {
  message = "The node is not answering.";
}

const LARGEST_PAGE = 1000;
let session;

export async function call(operation, fields = {}) {
  try {
    let response = await post(operation, fields);
    if (response.status === 401) {
      session = null; // the node has restarted, and has a new challenge
      response = await post(operation, fields);
    }
    if (response.status === 401) throw new SignedOut();
    const answer = await response.json();
    if (response.ok) return answer;
    throw Object.assign(new Error(answer.error), { status: response.status });
  } catch (error) {
    if (error.status) throw error;
    session = null;
    if (!(error instanceof SignedOut)) throw new Unreachable();
    dispatchEvent(new Event("signedout"));
    throw error;
  }
}

/** The first `most` items of a list that the API gives a page at a time, under `field`. */
export async function pages(operation, fields, field, most) {
  const items = [];
  while (items.length < most) {
    const limit = Math.min(most - items.length, LARGEST_PAGE);
    const page = (await call(operation, { ...fields, limit, offset: items.length }))[field];
    items.push(...page);
    if (page.length < limit) break;
  }
  return items;
}

async function post(operation, fields) {
  const signed = await (session ??= newSession());
  const headers = { "Memlane-Session": signed, "Content-Type": "application/json" };
  const behind = new Date().getTimezoneOffset();
  const offset = (behind > 0 ? "-" : "+") + new Date(Math.abs(behind) * 60_000).toISOString().slice(11, 16);
  headers["Memlane-Zone"] = `${Intl.DateTimeFormat().resolvedOptions().timeZone}, ${offset}`;
  return fetch(`/v1/${operation}`, { method: "POST", headers, body: JSON.stringify(fields) });
}

/** Runs `work` one at a time. Calls that come meanwhile become one more run, so none queue up. */
export function coalesced(work) {
  let running = null;
  let again = false;
  async function run() {
    try {
      while (again) {
        again = false;
        await work();
      }
    } finally {
      running = null;
    }
  }
  return () => {
    again = true;
    return (running ??= run());
  };
}
