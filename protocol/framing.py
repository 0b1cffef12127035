"""Messages travel in small frames, so that a size limit can depend on who is speaking."""

from protocol import limits
from protocol.errors import Rejected

_LAST, _MORE = b"\0", b"\1"
KEEPALIVE = b""


def frames(message: bytes) -> list[bytes]:
    starts = range(0, len(message), limits.FRAME_BYTES)
    return [
        (_LAST if start == starts[-1] else _MORE) + message[start : start + limits.FRAME_BYTES]
        for start in starts
    ]


class Assembler:
    """Joins frames into messages.

    A frame is one byte that says whether more follows, and then a piece of the message. An empty
    frame is a keepalive, and may come at any time. The assembler collects pieces until a last
    frame, returns the message, and starts the next.

    It starts untrusted, and the caller sets `trusted` once the peer has proved a membership. Until
    then, all frames together may not pass STRANGER_BYTES. No message may ever pass MESSAGE_BYTES.
    Passing either limit raises Rejected, and so does an unknown first byte.
    """

    def __init__(self) -> None:
        self.trusted = False
        self._message = bytearray()
        self._received = 0

    def feed(self, frame: bytes) -> bytes | None:
        """Return the message that this frame completes, or None if it completes none."""
        self._received += len(frame) + 1
        if not self.trusted and self._received > limits.STRANGER_BYTES:
            raise Rejected("too-large", "a stranger sent more than a handshake needs")
        if frame == KEEPALIVE:
            return None
        self._message += memoryview(frame)[1:]
        if len(self._message) > limits.MESSAGE_BYTES:
            raise Rejected("too-large", f"a message is over {limits.MESSAGE_BYTES} bytes")
        if frame[:1] == _MORE:
            return None
        if frame[:1] != _LAST:
            raise Rejected("malformed", "a frame starts with an unknown byte")
        message, self._message = bytes(self._message), bytearray()
        return message
