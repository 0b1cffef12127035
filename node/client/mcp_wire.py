"""Names that the shim and the node share. The shim imports this, so it stays light."""

FOLDER = "Memlane-Folder"  # This header has the agent's project folder, percent-encoded.
SHIM = "Memlane-Shim"  # This header tells one shim from another, even if they have no session.
SESSION = "Mcp-Session-Id"
VERSION = "MCP-Protocol-Version"
METHOD = "Mcp-Method"
NAME = "Mcp-Name"

# From revision 2026-07-28 there is no handshake, and each request's `_meta` has these.
META_VERSION = "io.modelcontextprotocol/protocolVersion"
META_CLIENT = "io.modelcontextprotocol/clientInfo"

CANCELLED = "notifications/cancelled"

INVALID_REQUEST, INVALID_PARAMS, INTERNAL_ERROR = -32600, -32602, -32603
