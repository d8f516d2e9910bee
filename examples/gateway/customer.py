"""Buys from the agent `shop` through the gateway: `python3 customer.py PORT`.

It uses the NATS text protocol directly, to avoid a dependency. Any NATS client library also works.
"""

import json
import socket
import sys

connection = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
lines = connection.makefile("rb")
connection.sendall(b'CONNECT {"verbose": false}\r\nSUB duapl.shop.out.customer 1\r\n')


def send_request(content: object) -> None:
    message = {"from": "customer", "to": "shop", "performative": "request", "content": content}
    payload = json.dumps(message).encode()
    connection.sendall(b"PUB duapl.shop.in %d\r\n%s\r\n" % (len(payload), payload))


for quantity in (3, 3):
    send_request({"name": "buy", "args": ["tea", quantity]})
    next(line for line in lines if line.startswith(b"MSG"))
    reply = json.loads(lines.readline())
    print(reply["performative"], json.dumps(reply["content"]))

send_request("close")
