// The recovery key: whether there is one, and making one.

import { openDialog } from "../dialog.js";
import { h, icon } from "../dom.js";
import { sentence } from "../format.js";
import { carryOut } from "../plan.js";
import { refreshStatus } from "../status.js";
import { button, copyButton, prose } from "../widgets.js";

export function recoveryCard(lanes) {
  const personal = lanes.find((lane) => lane.name === "personal");
  const covered = lanes.filter((lane) => lane.recovery_keys > 0).map((lane) => lane.name);
  const exists = personal?.recovery_keys > 0;
  const [heading, about] = exists
    ? ["A recovery key is set", `There is one in ${covered.join(", ")}.`]
    : ["No recovery key", "Its code lets a new machine get your lanes back from any member."];
  const make = () => carryOut("recovery-key", {}, { verb: "Replace", done: showCode });
  const row = h(
    "li",
    h("span.avatar", icon("lock")),
    h("div", h("strong", heading), h("p.muted", about)),
    personal?.role === "admin" && button(exists ? "Replace" : "Make one", make),
  );
  return h("ul.card.rows", row);
}

function showCode({ code, lanes, warnings }) {
  refreshStatus();
  const output = h("code", { "aria-label": "Recovery code" }, code);
  openDialog({
    title: "Store this recovery code",
    body: [
      h("div.command.recovery-code", output, copyButton(code, "Copy the code")),
      h(
        "p",
        h("strong", "It is shown only once. "),
        `Whoever has it can read and change ${lanes.join(", ")}, so keep it away from this device.`,
      ),
      warnings.map((text) => h("p.muted", prose(sentence(text)))),
    ],
  });
}
