#!/usr/bin/env python3
"""Store a note and find it again over the HTTP API, with the standard library alone.

usage: use_the_api.py HOME, where HOME is the folder that `memlane up` printed.
"""

import hmac
import http.client
import json
import secrets
import sys
from pathlib import Path
from urllib.parse import urlsplit

node = json.loads(Path(sys.argv[1], "node.json").read_text())
port = urlsplit(node["url"]).port
connection = http.client.HTTPConnection("127.0.0.1", port)

# After a crash another program may hold the port, so it must prove itself before it gets the token.
nonce = secrets.token_hex(16)
connection.request("GET", f"/hello?nonce={nonce}")
proof = hmac.new(node["token"].encode(), f"ml1 api {port} {nonce}".encode(), "sha256").hexdigest()
if not hmac.compare_digest(connection.getresponse().read(), proof.encode()):
    sys.exit("that is not the node: run `memlane up`")


def call(operation, **options):
    headers = {"Authorization": f"Bearer {node['token']}"}
    connection.request("POST", f"/v1/{operation}", json.dumps(options), headers)
    response = connection.getresponse()
    answer = json.load(response)
    return answer if response.status == 200 else sys.exit(answer["error"])


call("capture", body="The nightly export must finish before 04:00 UTC", tags=["example"])
for hit in call("recall", query="when must the export finish", tags=["example"])["hits"]:
    print(hit["event_time"], hit["body"])
