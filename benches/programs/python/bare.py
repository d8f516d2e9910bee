"""The baseline for protocol overhead: parses each JSON request and replies with its `id`."""

import json
import sys

for line in sys.stdin.buffer:
    sys.stdout.buffer.write(json.dumps({"id": json.loads(line)["id"]}).encode() + b"\n")
    sys.stdout.buffer.flush()
