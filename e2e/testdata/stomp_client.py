"""What a python3-stomp program may count on, from ActiveMQ and from Ferry alike.

The environment names the broker: STOMP_ADDRESS, STOMP_USER and STOMP_PASSWORD.
"""

import os
import queue
import threading
import time
import unittest
import uuid

import stomp

PATIENCE = 30
HOST, PORT = os.environ["STOMP_ADDRESS"].split(":")
INDIVIDUAL = "client-individual"


def name() -> str:
    return uuid.uuid4().hex


class Client(stomp.ConnectionListener):
    """A connection whose every request waits for its answer."""

    def __init__(self, kind: type, headers: dict[str, str], **options: object) -> None:
        self.messages: queue.Queue[stomp.utils.Frame] = queue.Queue()
        self.answers: queue.Queue[stomp.utils.Frame] = queue.Queue()
        self.beats: queue.Queue[None] = queue.Queue()
        self.ended = threading.Event()
        self.closed = False
        self.conn = kind([(HOST, int(PORT))], auto_decode=False, **options)
        self.conn.set_listener("", self)
        # ActiveMQ undoes escapes in this frame too, and the library writes none.
        password = os.environ["STOMP_PASSWORD"].replace("\\", "\\\\")
        self.conn.connect(os.environ["STOMP_USER"], password, headers=headers)
        self.greeting = self.answers.get(timeout=PATIENCE)

    def on_message(self, frame: stomp.utils.Frame) -> None:
        self.messages.put(frame)

    def on_receipt(self, frame: stomp.utils.Frame) -> None:
        self.answers.put(frame)

    on_connected = on_error = on_receipt

    def on_heartbeat(self) -> None:
        self.beats.put(None)

    def on_disconnected(self) -> None:
        self.ended.set()

    def ask(self, method: str, *args: object, **options: object) -> stomp.utils.Frame:
        receipt = name()
        getattr(self.conn, method)(*args, receipt=receipt, **options)
        answer = self.answers.get(timeout=PATIENCE)
        assert answer.headers.get("receipt-id") == receipt, answer
        return answer

    def do(self, method: str, *args: object, **options: object) -> None:
        answer = self.ask(method, *args, **options)
        assert answer.cmd == "RECEIPT", answer

    def send(self, to: str, *bodies: str | bytes, **headers: str) -> None:
        for body in bodies:
            self.do("send", to, body, headers={"persistent": "true", **headers})

    def subscribe(self, to: str, ack: str = "auto", **headers: str) -> None:
        self.do("subscribe", to, id="s", ack=ack, headers=headers)

    def ack(self, message: stomp.utils.Frame, method: str = "ack", **options: str) -> None:
        if isinstance(self.conn, stomp.Connection12):
            self.do(method, message.headers["ack"], **options)
        elif isinstance(self.conn, stomp.Connection11):
            self.do(method, message.headers["message-id"], "s", **options)
        else:
            self.do(method, message.headers["message-id"], **options)

    def take(self, count: int) -> list[stomp.utils.Frame]:
        return [self.messages.get(timeout=PATIENCE) for _ in range(count)]

    def bodies(self, count: int) -> list[str]:
        return [m.body.decode() for m in self.take(count)]

    def close(self) -> None:
        # The library's disconnect stops reading before the receipt has come.
        if not self.closed:
            self.closed = True
            self.conn.send_frame("DISCONNECT", {"receipt": "bye"})
            assert self.answers.get(timeout=PATIENCE).headers["receipt-id"] == "bye"
            # The library's reader closes the socket, after the broker. Closed from here, its
            # descriptor could go to the next connection while that reader is still at it.
            assert self.ended.wait(PATIENCE)


class Behaviour(unittest.TestCase):
    def setUp(self) -> None:
        self.queue, self.topic = "/queue/" + name(), "/topic/" + name()
        self.client = self.connect()
        self.assertEqual(self.client.greeting.cmd, "CONNECTED", self.client.greeting)

    def connect(self, kind: type = stomp.Connection12, client_id: str = "", **options: object) -> Client:
        client = Client(kind, {"client-id": client_id} if client_id else {}, **options)
        if client.greeting.cmd == "CONNECTED":
            self.addCleanup(client.close)
        return client

    def rest(self) -> list[str]:
        """Takes all that the queue holds. A last message shows where that ends."""
        reader = self.connect()
        reader.send(self.queue, "end")
        reader.subscribe(self.queue)
        bodies = list(iter(lambda: reader.bodies(1)[0], "end"))
        reader.close()
        return bodies

    def test_each_version_sends_and_acknowledges(self) -> None:
        for kind, version in (stomp.Connection10, "1.0"), (stomp.Connection11, "1.1"), (stomp.Connection12, "1.2"):
            client = self.connect(kind)
            self.assertEqual(client.greeting.headers["version"], version)
            client.send(self.queue, "one", "two", "three")
            client.subscribe(self.queue, INDIVIDUAL)
            client.ack(client.take(3)[1])
            client.close()
            self.assertEqual(self.rest(), ["one", "three"])

    def test_headers_arrive(self) -> None:
        sent = {
            "priority": "7", "expires": str(int(time.time() + 3600) * 1000), "correlation-id": "c:1",
            "reply-to": "/queue/replies", "type": "order", "content-type": "text/plain", "région": "a:b\nc\\d",
        }
        self.client.send(self.queue, b"\x00\xff", **sent)
        self.client.subscribe(self.queue)
        [got] = self.client.take(1)
        expected = sent | {"destination": self.queue, "subscription": "s", "persistent": "true", "content-length": "2"}
        self.assertEqual({key: got.headers.get(key) for key in expected}, expected)
        self.assertEqual(got.body, b"\x00\xff")
        self.assertTrue(got.headers["message-id"].startswith("ID:"))
        self.assertGreater(int(got.headers["timestamp"]), 0)
        self.assertNotIn("redelivered", got.headers)

    def test_text_has_no_length_and_the_default_headers(self) -> None:
        self.connect(auto_content_length=False).send(self.queue, "grüß")
        self.client.subscribe(self.queue)
        [got] = self.client.take(1)
        self.assertEqual((got.body.decode(), got.headers["priority"], got.headers["expires"]), ("grüß", "4", "0"))
        self.assertNotIn("content-length", got.headers)

    def test_client_ack_is_cumulative_and_the_rest_is_redelivered(self) -> None:
        self.client.send(self.queue, "1", "2", "3")
        self.client.subscribe(self.queue, "client")
        self.client.ack(self.client.take(3)[1])
        self.client.close()
        other = self.connect()
        other.subscribe(self.queue)
        [got] = other.take(1)
        self.assertEqual((got.body, got.headers["redelivered"]), (b"3", "true"))

    def test_prefetch_leaves_the_rest_to_others(self) -> None:
        self.client.send(self.queue, "1", "2", "3")
        self.client.subscribe(self.queue, INDIVIDUAL, **{"activemq.prefetchSize": "1"})
        self.client.do("begin", "t")
        self.client.ack(self.client.take(1)[0], transaction="t")
        self.assertEqual(self.client.bodies(1), ["2"])
        self.assertEqual(self.rest(), ["3"])

    def test_transactions_commit_and_abort_apart(self) -> None:
        for transaction in "kept", "dropped":
            self.client.do("begin", transaction)
            self.client.send(self.queue, transaction, transaction=transaction)
        self.assertEqual(self.rest(), [])
        self.client.do("abort", "dropped")
        self.client.do("commit", "kept")
        self.assertEqual(self.rest(), ["kept"])

    def test_an_ack_counts_only_if_committed(self) -> None:
        self.client.send(self.queue, "commit", "abort")
        self.client.subscribe(self.queue, INDIVIDUAL)
        for message in self.client.take(2):
            self.client.do("begin", "t")
            self.client.ack(message, transaction="t")
            self.client.do(message.body.decode(), "t")
        self.client.close()
        self.assertEqual(self.rest(), ["abort"])

    def test_selector_compares_headers_as_numbers(self) -> None:
        self.client.send(self.queue, "small", amount="9")
        self.client.send(self.queue, "large", amount="100")
        self.client.subscribe(self.queue, selector="amount > 10")
        self.assertEqual(self.client.bodies(1), ["large"])
        self.client.close()
        self.assertEqual(self.rest(), ["small"])

    def test_browser_ends_and_takes_nothing(self) -> None:
        self.client.send(self.queue, "1", "2")
        self.client.subscribe(self.queue, browser="true")
        self.assertEqual(self.client.bodies(2), ["1", "2"])
        self.assertEqual(self.client.take(1)[0].headers["browser"], "end")
        self.assertEqual(self.rest(), ["1", "2"])

    def test_topic_reaches_all_but_a_no_local_sender(self) -> None:
        other = self.connect()
        other.subscribe(self.topic)
        self.client.subscribe(self.topic, **{"activemq.noLocal": "true"})
        self.client.send(self.topic, "mine")
        other.send(self.topic, "theirs")
        self.assertEqual(other.bodies(2), ["mine", "theirs"])
        self.assertEqual(self.client.bodies(1), ["theirs"])

    def test_durable_subscription_keeps_messages_until_deleted(self) -> None:
        client_id, durable = name(), {"activemq.subscriptionName": "d"}
        first = self.connect(client_id=client_id)
        first.subscribe(self.topic, **durable)
        self.assertIn("already connected", self.connect(client_id=client_id).greeting.headers["message"])
        first.close()
        self.client.send(self.topic, "kept")
        second = self.connect(client_id=client_id)
        second.subscribe(self.topic, "client", **durable)
        self.assertEqual(second.bodies(1), ["kept"])
        second.do("unsubscribe", "s")
        second.do("unsubscribe", "s", headers=dict(durable))
        self.client.send(self.topic, "missed")
        second.subscribe(self.topic, **durable)
        self.client.send(self.topic, "new")
        self.assertEqual(second.bodies(1), ["new"])

    def test_reply_reaches_a_temporary_queue(self) -> None:
        server = self.connect()
        server.subscribe(self.queue)
        self.client.subscribe("/temp-queue/answers")
        self.client.send(self.queue, "ping", **{"reply-to": "/temp-queue/answers"})
        reply_to = server.take(1)[0].headers["reply-to"]
        self.assertTrue(reply_to.startswith("/remote-temp-queue/"), reply_to)
        server.send(reply_to, "pong")
        [got] = self.client.take(1)
        self.assertEqual((got.body, got.headers["destination"]), (b"pong", "/temp-queue/answers"))

    def test_delayed_message_is_overtaken_and_expired_one_dropped(self) -> None:
        self.client.subscribe(self.queue)
        self.client.send(self.queue, "next hour", AMQ_SCHEDULED_DELAY="3600000")
        self.client.send(self.queue, "expired", expires="1")
        self.client.send(self.queue, "soon", AMQ_SCHEDULED_DELAY="100")
        self.assertEqual(self.client.bodies(1), ["soon"])

    def test_exclusive_consumer_takes_all_until_it_leaves(self) -> None:
        second = self.connect()
        for client in self.client, second:
            client.subscribe(self.queue, "client", **{"activemq.exclusive": "true"})
        second.send(self.queue, "1", "2", "3")
        self.assertEqual(self.client.bodies(3), ["1", "2", "3"])
        self.client.close()
        self.assertEqual(second.bodies(3), ["1", "2", "3"])

    def test_refusal_names_its_receipt_and_leaves_the_connection_usable(self) -> None:
        self.assertEqual(self.client.ask("commit", "never begun").cmd, "ERROR")
        self.client.send(self.queue, "after")
        self.assertEqual(self.rest(), ["after"])

    def test_ack_may_echo_the_content_length_of_its_message(self) -> None:
        consumer = self.connect()
        consumer.subscribe(self.queue, "client")
        consumer.send(self.queue, "hello")
        [got] = consumer.take(1)
        consumer.conn.send_frame("ACK", {"id": got.headers["ack"], "content-length": got.headers["content-length"]})
        consumer.close()
        self.assertEqual(self.rest(), [])

    def test_idle_broker_sends_heart_beats(self) -> None:
        client = self.connect(heartbeats=(0, 200), heart_beat_receive_scale=300.0)
        self.assertEqual(client.greeting.headers["heart-beat"], "200,0")
        for _ in range(3):
            client.beats.get(timeout=PATIENCE)


unittest.main()
