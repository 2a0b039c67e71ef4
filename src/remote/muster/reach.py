"""Finds the address at which this host reaches a launch's scheduler.

The relay uses this module too, so it keeps to Python 3.6 and the standard library.
"""

import hashlib
import hmac
import http.client
import os
import queue
import threading
import time
from typing import Dict, List, Optional

TOKEN_HEADER = "X-Muster-Token"
CHALLENGE_HEADER = "X-Muster-Challenge"
HELLO_PATH = "/muster/v1/hello"
PREFERENCE_SECONDS = 0.5


def sign(token: str, purpose: str, nonce: str) -> str:
    return hmac.new(token.encode(), f"{purpose} {nonce}".encode(), hashlib.sha256).hexdigest()


def request(
    host: str, port: int, path: str, headers: Dict[str, str], body: Optional[str], timeout: float
) -> Optional[str]:
    """Returns the reply's text, or None. Unlike urllib, http.client ignores a site's proxy settings."""
    connection = http.client.HTTPConnection(host, port, timeout=timeout)
    try:
        connection.request("GET" if body is None else "POST", path, body and body.encode(), headers)
        response = connection.getresponse()
        return response.read().decode() if response.status == 200 else None
    except (OSError, ValueError, http.client.HTTPException):
        return None
    finally:
        connection.close()


def is_scheduler(host: str, port: int, token: str, timeout: float) -> bool:
    """Both ends prove that they hold the token without sending it: here, the address may be a stranger's."""
    nonce = os.urandom(16).hex()
    challenge = {CHALLENGE_HEADER: f"{nonce} {sign(token, 'ask', nonce)}"}
    return request(host, port, HELLO_PATH, challenge, None, timeout) == sign(token, "answer", nonce)


def answer_to(token: str, challenge: str) -> Optional[str]:
    nonce, _, signature = challenge.partition(" ")
    is_ours = hmac.compare_digest(signature.encode(), sign(token, "ask", nonce).encode())
    return sign(token, "answer", nonce) if is_ours else None


def answer_hellos(token: str, seconds: float) -> int:
    """Passes for the launch's scheduler for a while, so that a check can try the network. Returns the port."""
    import http.server  # only checks need these, and every login imports this module
    import socketserver

    class Hello(http.server.BaseHTTPRequestHandler):
        timeout = 5

        def do_GET(self) -> None:
            answer = answer_to(token, self.headers.get(CHALLENGE_HEADER, ""))
            self.send_response(200 if answer else 401)
            self.end_headers()
            self.wfile.write((answer or "").encode())

        def log_message(self, *_: object) -> None:
            pass

    def serve() -> None:
        with server:
            while time.monotonic() < deadline:
                server.handle_request()

    server = socketserver.TCPServer(("", 0), Hello)
    server.timeout = 1
    deadline = time.monotonic() + seconds
    threading.Thread(target=serve, daemon=True).start()
    return server.server_address[1]


def locate(hosts: List[str], port: int, token: str, timeout: float = 5) -> Optional[str]:
    """Tries all hosts at once, and returns the earliest in the list among those that answer promptly."""
    outcomes: queue.Queue[Dict[str, bool]] = queue.Queue()

    def probe(host: str) -> None:
        outcomes.put({host: is_scheduler(host, port, token, timeout)})

    for host in hosts:
        threading.Thread(target=probe, args=(host,), daemon=True).start()

    answered: Dict[str, bool] = {}
    deadline = time.monotonic() + timeout
    while True:
        best = next((host for host in hosts if answered.get(host) is not False), None)
        if best is None or best in answered:
            return best
        try:
            answered.update(outcomes.get(timeout=max(0, deadline - time.monotonic())))
        except queue.Empty:
            return next((host for host in hosts if answered.get(host)), None)
        if any(answered.values()):
            deadline = min(deadline, time.monotonic() + PREFERENCE_SECONDS)
