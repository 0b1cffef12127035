import { execFile } from "node:child_process";

// Run one of memlane's hooks on an event in Claude Code's shape. Any failure is silence.
function runHook(name, event) {
  return new Promise((resolve) => {
    const options = { timeout: 5000, windowsHide: true };
    const child = execFile(PROGRAM, ["hook", name, ...OPTIONS], options, (_, output) => {
      resolve(output);
    });
    child.stdin.on("error", () => {});
    child.stdin.end(JSON.stringify(event));
  })
    .then(JSON.parse)
    .then((said) => ({ text: said.hookSpecificOutput.additionalContext, receipt: said.systemMessage }))
    .catch(() => ({}));
}

function joined(answers) {
  return answers.map((answer) => answer.text).filter(Boolean).join("\n\n");
}
