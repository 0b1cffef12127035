"""Traces a saved Gemini CLI chat, which names no session, to the sessions that it came from.

The prompt log lies beside it, never expires, and has the session of every prompt.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator

from node.importing.parsing.conversation import USER, text_digest
from node.importing.sources.gemini_records import ROLES, Message, Prompt, typed, words


def traced(history: list[Message], log: list[Prompt], tag: str) -> list[tuple[Prompt, Message]]:
    """The messages of the turns whose prompt is in the log, each with that prompt.

    Other turns are left out: under a guessed session, forgotten messages would be new again.
    """
    saves = [number for number, prompt in enumerate(log) if _is_save(prompt, tag)]
    end = saves[-1] if saves else len(log)
    logged = defaultdict[str, list[int]](list)
    for number, prompt in enumerate(log[:end]):
        logged[text_digest(typed(prompt))].append(number)
    turns = list(_turns_backwards(history))
    shared = Counter(
        session
        for digest in {text_digest(prompt) for prompt, _ in turns}
        for session in {log[number].sessionId for number in logged[digest]}
    )
    # Match the turns backwards from the save, and stay in one session while it has the prompts.
    # A resumed chat spans several sessions, and unrelated ones may have run at the same time.
    session, found = log[end].sessionId if saves else "", list[tuple[Prompt, Message]]()
    for text, messages in turns:
        ranks = [
            (log[n].sessionId == session, shared[log[n].sessionId], n)
            for n in logged[text_digest(text)]
            if n < end
        ]
        if ranks:
            end = max(ranks)[2]
            session = log[end].sessionId
            found += [(log[end], message) for message in messages]
    return found[::-1]


def _is_save(prompt: Prompt, tag: str) -> bool:
    return prompt.message.startswith("/") and prompt.message.split()[1:] == ["save", *tag.split()]


def _turns_backwards(history: list[Message]) -> Iterator[tuple[str, list[Message]]]:
    """Each turn's prompt, and its messages from last to first."""
    turn: list[Message] = []
    for message in reversed(history):
        if message.role in ROLES and (text := words(message)):
            turn.append(message)
            if message.role == USER:
                yield text, turn
                turn = []
