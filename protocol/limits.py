"""Size limits. Each is far above real use; docs/limits.md lists them."""

KIB = 1024
MIB = 1024 * KIB

BODY_BYTES = MIB
TITLE_BYTES = KIB
TAG_BYTES = 128
TAGS = 64
# This limits any other text of a shard, such as its domain, source or thread.
FIELD_BYTES = 4 * KIB
NAME_CHARS = 64  # This limits the names of lanes and devices.

PAYLOAD_BYTES = BODY_BYTES + 128 * KIB
HEADER_BYTES = 512 * KIB
ENVELOPE_BYTES = 4 * MIB
ENTRIES = 1024
FACTS = 1024
PARENTS = 256

FRAME_BYTES = 64 * KIB
MESSAGE_BYTES = 8 * MIB
STRANGER_BYTES = 256 * KIB  # This is all that a peer may send before it has proved a membership.
PAGE_IDS = 2048
LANES = 256
HINTS = 16  # A member passes on this many addresses in one lane.
ADMIT_CHAIN = 16
NOTICES = 64  # This many headers, of this many bytes in all, are sent at once for one lane.
NOTICE_BYTES = 32 * KIB
SETTLED_IDS = 256  # An admit lists this many keys and envelopes, since handshakes carry it.
