"""Puts every HTTP route of a Dask process behind the launch's token. Importing it is enough.

Dask's routes stay open under TLS, and show logs, tasks and addresses to anyone on the site.
The class is patched, not the instance, because the server listens before preloads are set up.
"""

from __future__ import annotations

import hmac
import os
import secrets
import time
from typing import Any

from distributed.http.routing import RoutingApplication
from tornado import web
from tornado.httputil import HTTPServerRequest

from muster import reach
from muster.access import read_token
from muster_node.run_folder import RunFolder

TOKEN = read_token(RunFolder().path)
SIGN_IN_PATH = "/status"
TICKET_SECONDS = 600
# A browser sends a host's cookies to all of its ports, so each launch's has its own name.
COOKIE_NAME = f"muster-{reach.sign(TOKEN, 'cookie name', '')[:8]}"
COOKIE_VALUE = reach.sign(TOKEN, "cookie", "")

_tickets: dict[str, float] = {}


def issue_ticket() -> str:
    """A link ends up in command lines and browser history, so it holds a ticket for one use, never the token."""
    ticket = secrets.token_urlsafe(24)
    _tickets[ticket] = time.monotonic() + TICKET_SECONDS
    return ticket


class Refusal(web.RequestHandler):
    def prepare(self) -> None:
        self.set_status(401)
        self.finish("This cluster is private. Its owner signs in with Muster: Open Dashboard, or `muster dashboard`.\n")


class SignIn(web.RequestHandler):
    def get(self) -> None:
        if _tickets.pop(self.get_argument("ticket", ""), 0) > time.monotonic():
            self.set_cookie(COOKIE_NAME, COOKIE_VALUE, httponly=True, samesite="Lax")
        self.redirect("status")  # relative, for editors that proxy a port under a path


class Hello(web.RequestHandler):
    def get(self) -> None:
        self.write(answer_to(self.request) or "")


def answer_to(request: HTTPServerRequest) -> str | None:
    return reach.answer_to(TOKEN, request.headers.get(reach.CHALLENGE_HEADER, ""))


def matches(given: str, wanted: str) -> bool:
    return hmac.compare_digest(given.encode(), wanted.encode())


def is_owner(request: HTTPServerRequest) -> bool:
    cookie = request.cookies.get(COOKIE_NAME)
    # The cookie only reads: another local page must not be able to retire workers with it.
    is_signed_in = request.method == "GET" and cookie is not None and matches(cookie.value, COOKIE_VALUE)
    return is_signed_in or matches(request.headers.get(reach.TOKEN_HEADER, ""), TOKEN)


def is_public(request: HTTPServerRequest) -> bool:
    """A profile may leave the dashboard to the sign-in of Databricks's proxy."""
    return "MUSTER_OPEN_DASHBOARD" in os.environ and request.method == "GET" and "/muster/" not in request.path


def _install() -> None:
    find_handler = RoutingApplication.find_handler

    def guarded(application: RoutingApplication, request: HTTPServerRequest, **kwargs: Any) -> Any:
        if request.path.endswith(SIGN_IN_PATH) and "ticket" in request.arguments:
            return application.get_handler_delegate(request, SignIn)
        if is_owner(request) or is_public(request):
            return find_handler(application, request, **kwargs)
        is_hello = request.path == reach.HELLO_PATH and answer_to(request)
        return application.get_handler_delegate(request, Hello if is_hello else Refusal)

    RoutingApplication.find_handler = guarded  # type: ignore[assignment, method-assign]


_install()
