"""Answers one request from the queue "requests". Arguments: URL, authority's file, user, token."""

import sys

from proton import Message, SSLDomain, int32
from proton.utils import BlockingConnection

url, authority, user, token = sys.argv[1:]
tls = SSLDomain(SSLDomain.MODE_CLIENT)
tls.set_trusted_ca_db(authority)
tls.set_peer_authentication(SSLDomain.VERIFY_PEER)
connection = BlockingConnection(url, timeout=60, ssl_domain=tls, user=user, password=token, allowed_mechs="PLAIN")

requests = connection.create_receiver("requests")
first = requests.receive()
requests.release(delivered=False)
request = requests.receive()
assert (request.id, request.delivery_count) == (first.id, 0), request
assert request.body == {"item": "größe 😀", "sizes": [1, 2.5, None]}, request.body
assert request.properties == {"count": 3} and isinstance(request.properties["count"], int32), request.properties

reply = Message(address=request.reply_to, correlation_id=request.id, body=b"\x00\xff" * 100_000, inferred=True, durable=True)
connection.create_sender(None).send(reply)
requests.accept()
connection.close()
