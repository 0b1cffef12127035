// Cline's hook scripts cannot add context to a start or a prompt, and a plugin can.
const briefed = new Set();
let folder = process.cwd();
let session;

function ask(name, snapshot, event) {
  return runHook(name, { session_id: session ?? snapshot.conversationId, cwd: folder, ...event });
}

function asContext(answers) {
  const text = joined(answers);
  return text ? { appendContext: text } : undefined;
}

function lastPrompt({ messages = [] }) {
  const isTyped = (message) => message.role === "user" && message.metadata?.displayRole !== "system";
  const parts = messages.findLast(isTyped)?.content ?? [];
  const text = parts.map((part) => part.text ?? "").join("\n");
  return text.replace(/<\/?user_input\b[^>]*>/g, "");
}

export default {
  name: "memlane",
  manifest: { capabilities: ["hooks"] },

  setup(_, context) {
    folder = context?.workspaceInfo?.rootPath ?? folder;
    session = context?.session?.sessionId;
  },

  hooks: {
    async beforeRun({ snapshot }) {
      const answers = [];
      if (!briefed.has(snapshot.conversationId)) {
        briefed.add(snapshot.conversationId);
        const name = snapshot.parentAgentId ? "SubagentStart" : "SessionStart";
        answers.push(await ask("session-start", snapshot, { hook_event_name: name }));
      }
      answers.push(await ask("prompt", snapshot, { prompt: lastPrompt(snapshot) }));
      return asContext(answers);
    },

    async beforeTool({ snapshot, toolCall, input }) {
      if (!["editor", "apply_patch"].includes(toolCall.toolName)) return undefined;
      const event = { tool_name: toolCall.toolName, tool_input: input };
      return asContext([await ask("tool", snapshot, event)]);
    },

    // One call may run several commands, and each has its own outcome.
    async afterTool({ snapshot, toolCall, result }) {
      const failed = [result.output].flat().find((outcome) => outcome?.success === false);
      if (!failed) return undefined;
      const event = {
        tool_name: toolCall.toolName,
        tool_input: toolCall.toolName === "run_commands" ? { command: failed.query } : {},
        error: failed.result || failed.error,
      };
      return asContext([await ask("tool", snapshot, event)]);
    },
  },
};
