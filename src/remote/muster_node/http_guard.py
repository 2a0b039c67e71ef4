"""Puts every HTTP route of a Dask process behind the launch's token. Importing it is enough.

Dask's routes stay open under TLS, and show logs, tasks and addresses to anyone on the site.
The class is patched, not the instance, because the server listens before preloads are set up.
"""

from __future__ import annotations

import hmac
from typing import Any

from distributed.http.routing import RoutingApplication
from tornado import web
from tornado.httputil import HTTPServerRequest

from muster import reach
from muster.access import read_token
from muster_node.run_folder import RunFolder

TOKEN = read_token(RunFolder().path)


class Refusal(web.RequestHandler):
    def prepare(self) -> None:
        self.set_status(401)
        self.finish("This cluster is private.\n")


class Hello(web.RequestHandler):
    def get(self) -> None:
        self.write(reach.sign(TOKEN, "answer", challenge_of(self.request)[0]))


def challenge_of(request: HTTPServerRequest) -> tuple[str, str]:
    nonce, _, signature = request.headers.get(reach.CHALLENGE_HEADER, "").partition(" ")
    return nonce, signature


def matches(given: str, wanted: str) -> bool:
    return hmac.compare_digest(given.encode(), wanted.encode())


def _install() -> None:
    find_handler = RoutingApplication.find_handler

    def guarded(application: RoutingApplication, request: HTTPServerRequest, **kwargs: Any) -> Any:
        if matches(request.headers.get(reach.TOKEN_HEADER, ""), TOKEN):
            return find_handler(application, request, **kwargs)
        nonce, signature = challenge_of(request)
        is_hello = request.path == reach.HELLO_PATH and matches(signature, reach.sign(TOKEN, "ask", nonce))
        return application.get_handler_delegate(request, Hello if is_hello else Refusal)

    RoutingApplication.find_handler = guarded  # type: ignore[assignment, method-assign]


_install()
