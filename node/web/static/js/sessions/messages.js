// A session's shards as a reader thinks of them: whole messages, each with the steps that it took.

import { mayContinue } from "../shard/conversation.js";

// The first of these starts a reply's list of actions, as in lanes/index/prose.py.
const ACTION = /^(?=(?:Ran|Edited|Read|Refused(?: edit| read)?|Not (?:run|edited|read)): )/m;

/** Each is its first shard, with the whole `body`, its `outcomes` and the `ids` of them all. */
export function messagesOf(turns) {
  const messages = [];
  const byFingerprint = new Map();
  for (const [place, turn] of turns.entries()) {
    const previous = turns[place - 1];
    const isSameSpeaker = previous?.thread === turn.thread && previous.role === turn.role;
    const isOldPart = !turn.belongs_to && isSameSpeaker && mayContinue(turn, [previous]);
    const continues = turn.continues || isOldPart;
    const owner = isOldPart ? messages.at(-1) : byFingerprint.get(turn.belongs_to);
    // A shard that has something of its own to say about itself is not folded into another.
    const isPlain =
      !turn.forgotten_before && !turn.retraction && turn.sensitivity === owner?.sensitivity;
    if (isPlain && continues && turn.position === owner.lastPart + 1) {
      owner.body += turn.body;
      owner.lastPart = turn.position;
      owner.amendments = [...owner.amendments, ...turn.amendments];
      owner.ids.push(turn.id);
    } else if (isPlain && turn.kind === "outcome" && !turn.amendments.length) {
      owner.outcomes.push(turn);
      owner.ids.push(turn.id);
    } else {
      const message = { ...turn, continues, ids: [turn.id], outcomes: [], lastPart: turn.position };
      messages.push(message);
      if (turn.fingerprint) byFingerprint.set(turn.fingerprint, message);
    }
  }
  return messages;
}

/** What a message says, and its steps. A step has an action's `line`, an `outcome`, or both. */
export function splitMessage(message) {
  if (message.kind === "outcome") return { said: "", steps: [{ outcome: message }] };
  const at = message.role === "assistant" ? message.body.search(ACTION) : -1;
  const lines = at < 0 ? [] : message.body.slice(at).split(ACTION);
  const waiting = [...message.outcomes];
  const steps = lines.map((line) => {
    const place = waiting.findIndex((outcome) => isOutcomeOf(line, outcome));
    return { line: line.trimEnd(), outcome: place < 0 ? null : waiting.splice(place, 1)[0] };
  });
  return {
    said: at < 0 ? message.body : message.body.slice(0, at).trimEnd(),
    steps: [...steps, ...waiting.map((outcome) => ({ outcome }))],
  };
}

/** An outcome's first line repeats its command, though a long one may be cut in either place. */
function isOutcomeOf(line, outcome) {
  const [ran, ended] = [line, outcome.body].map((text) => text.split("\n", 1)[0].trimEnd());
  if (!ran.startsWith("Ran: ")) return false;
  const [one, other] = [ran.slice("Ran: ".length), ended.slice("$ ".length)];
  const cutAt = Math.min(
    ...[one, other].map((text) => (text.endsWith("…") ? text.length - 1 : Infinity)),
  );
  return one.slice(0, cutAt) === other.slice(0, cutAt);
}
