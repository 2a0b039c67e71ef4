"""A stand-in for Dask's UCX binding, which conda-forge lacks. It carries ucx:// addresses over plain TCP."""

from distributed.comm import tcp
from distributed.comm.registry import backends


class Connector(tcp.TCPConnector):
    prefix = "ucx://"


class Listener(tcp.TCPListener):
    prefix = "ucx://"


class Backend(tcp.TCPBackend):
    _connector_class = Connector
    _listener_class = Listener


backends["ucx"] = Backend()
