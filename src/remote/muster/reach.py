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
