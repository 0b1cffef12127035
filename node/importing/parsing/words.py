"""Separates what someone said from the text that models and host apps wrap around it."""

import re

from lanes.intake.facts import COMMAND
from node.importing.parsing.decoding import cut

_RECALL = "memlane-recall"
_THINKING = ("think", "thinking")
_PREAMBLES = ("system_instruction", "system-instruction", "in-app-browser-context")
_OTHER_AGENT = re.compile(r"[^\n]{0,200}(?:session|agent|teammate)[^\n]{0,80}:\s*<teammate-message")
_SLASH_COMMAND = re.compile(r"/[\w:-]+(?:\s|$)")  # but not a prompt that opens with a path


def without_recall(text: str) -> str:
    """Remove the blocks that memlane's recall injected, even one whose closing tag was lost."""
    if _RECALL not in text:
        return text
    return f"\n{cut(text, _RECALL)}".partition(f"\n<{_RECALL}")[0]


def without_thinking(reply: str) -> str:
    if "think>" not in reply and "thinking>" not in reply:
        return reply
    reply = _without_elements(reply, _THINKING)
    if reply.startswith(("<think>", "<thinking>")):  # the model was cut off while it was thinking
        return ""
    # Some chat templates put the opening tag in the prompt, so that only the closing one is kept.
    thoughts, closed, rest = reply.partition("\n</think>\n")
    return rest.strip() if closed and "<think>" not in thoughts and "```" not in thoughts else reply


def without_preambles(prompt: str) -> str:
    if "<" not in prompt:
        return prompt
    return "" if _OTHER_AGENT.match(prompt) else _without_elements(prompt, _PREAMBLES)


def form_of(prompt: str) -> str:
    return COMMAND if prompt.startswith("Ran: ") or _SLASH_COMMAND.match(prompt) else ""


def _without_elements(text: str, names: tuple[str, ...]) -> str:
    """Remove the elements that open a line outside fenced code. Elsewhere they are being quoted."""
    for name in names:
        kept, at, fences, counted = [], 0, 0, 0
        for opening in re.finditer(rf"^[ \t]*<{name}[ >]", text, re.MULTILINE):
            if opening.start() < at:
                continue
            fences, counted = fences + text.count("```", counted, opening.start()), opening.start()
            if fences % 2:
                continue
            if (end := text.find(f"</{name}>", opening.end())) < 0:
                break
            kept.append(text[at : opening.start()])
            at = counted = end + len(f"</{name}>")
        text = "".join(kept) + text[at:]
    return text.strip()
