export const Memlane = async ({ client, directory }) => {
  const briefed = new Set();
  const starts = new Map(); // A session that is not an ordinary one has its start event here.

  async function ask(name, session, event) {
    const answer = await runHook(name, { session_id: session, cwd: directory, ...event });
    if (answer.receipt) {
      client.tui?.showToast({ body: { message: answer.receipt, variant: "info" } }).catch(() => {});
    }
    return answer;
  }

  // OpenCode's own events carry no context, so a briefing goes with the next prompt or result.
  async function briefing(session) {
    if (briefed.has(session)) return {};
    briefed.add(session);
    return ask("session-start", session, starts.get(session));
  }

  return {
    event: async ({ event: { type, properties } }) => {
      if (type === "session.created" && properties.info?.parentID) {
        starts.set(properties.info.id, { hook_event_name: "SubagentStart" });
      } else if (type === "session.compacted") {
        starts.set(properties.sessionID, { source: "compact" });
        briefed.delete(properties.sessionID);
      }
    },

    "chat.message": async ({ sessionID }, { message, parts }) => {
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic);
      const prompt = typed.map((part) => part.text).join("\n");
      const text = joined([await briefing(sessionID), await ask("prompt", sessionID, { prompt })]);
      if (text && parts.length) {
        const id = `${parts.at(-1).id}m`; // Parts are kept in the order of their ids.
        parts.push({ id, sessionID, messageID: message.id, type: "text", text, synthetic: true });
      }
    },

    "tool.execute.after": async ({ tool, sessionID, args }, result) => {
      if (typeof result?.output !== "string") return; // An MCP tool's result has another shape.
      const response = { output: result.output, exit_code: result.metadata?.exit ?? 0 };
      const event = { tool_name: tool, tool_input: args, tool_response: response };
      const text = joined([await briefing(sessionID), await ask("tool", sessionID, event)]);
      if (text) result.output += `\n\n${text}`;
    },
  };
};
