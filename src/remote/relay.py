"""The relay: serves Muster's requests on a login node, one JSON object per line.

It arrives over stdin and ends at end of input. It must run on Python 3.6 with the
standard library alone, and it decides nothing: it reads, writes, runs and fetches.
"""

import base64
import contextlib
import errno
import getpass
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from typing import Any, Callable, Dict, Iterator, List, Optional

from muster import reach

Json = Dict[str, Any]

ABANDONED_LOCK_SECONDS = 30
OPERATIONS: Dict[str, Callable[..., Any]] = {}


def operation(function: Callable[..., Any]) -> Callable[..., Any]:
    OPERATIONS[function.__name__] = function
    return function


def make_private_folder(path: str) -> None:
    if not os.path.isdir(path):
        make_private_folder(os.path.dirname(path))
        with contextlib.suppress(FileExistsError):
            os.mkdir(path, 0o700)


def read_text(path: str) -> Optional[str]:
    try:
        with open(path, encoding="utf-8", errors="replace", newline="") as file:
            return file.read()
    except (FileNotFoundError, NotADirectoryError):
        return None


def write_text(path: str, text: str) -> None:
    """Readers see the old file or the whole new one, even when the disk fills."""
    folder, name = os.path.split(path)
    make_private_folder(folder)
    draft = os.path.join(folder, f".{name}.{os.urandom(4).hex()}")
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(text.encode())
        os.replace(draft, path)
    except OSError as error:
        with contextlib.suppress(OSError):
            os.unlink(draft)
        raise OSError(error.errno, error.strerror, path) from None


@contextlib.contextmanager
def locked(path: str) -> Iterator[None]:
    """Locks with mkdir, because many parallel file systems are mounted without flock."""
    lock = path + ".lock"
    make_private_folder(os.path.dirname(path))
    while True:
        try:
            os.mkdir(lock)
            break
        except FileExistsError:
            with contextlib.suppress(FileNotFoundError):
                if time.time() - os.stat(lock).st_mtime > ABANDONED_LOCK_SECONDS:
                    os.rmdir(lock)
            time.sleep(0.05)
    try:
        yield
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.rmdir(lock)


@operation
def hello() -> Json:
    home = os.path.expanduser("~")
    return {"home": home, "user": getpass.getuser(), "hostname": socket.gethostname()}


@operation
def clock() -> float:
    return time.time()


@operation
def read(paths: List[str]) -> List[Optional[str]]:
    return [read_text(path) for path in paths]


@operation
def write(files: Dict[str, str], folders: Optional[List[str]] = None) -> None:
    for folder in folders or []:
        make_private_folder(folder)
    for path, text in files.items():
        write_text(path, text)


@operation
def swap(path: str, expected: Optional[str], text: str) -> bool:
    """Writes the file only if it still holds what the caller last read. Empty counts as absent."""
    with locked(path):
        unchanged = (read_text(path) or None) == expected
        if unchanged:
            write_text(path, text)
        return unchanged


@operation
def entries(folder: str) -> List[str]:
    try:
        return sorted(name for name in os.listdir(folder) if not name.startswith("."))
    except FileNotFoundError:
        return []


@operation
def follow(
    folder: str, offsets: Dict[str, int], names: Optional[List[str]], tail: Optional[int], limit: int,
    max_age: Optional[float] = None,
) -> Json:  # fmt: skip
    """Returns what each file gained past its offset.

    Unseen files start `tail` bytes from their end, or at their end if older than `max_age` seconds.
    """
    chunks = []
    for name in entries(folder) if names is None else names:
        path = os.path.join(folder, name)
        with contextlib.suppress(FileNotFoundError), open(path, "rb") as file:  # opening refreshes NFS's cached size
            stat = os.fstat(file.fileno())
            size, is_old = stat.st_size, max_age is not None and time.time() - stat.st_mtime > max_age
            start = offsets.get(name, size if is_old else 0 if tail is None else max(0, size - tail))
            if start > size:  # truncated
                start = 0
            if start == size and offsets.get(name, 0) == start:
                continue
            file.seek(start)
            data = file.read(limit)
            chunks.append({"name": name, "start": start, "data": base64.b64encode(data).decode()})
            limit -= len(data)
            if limit == 0:
                break
    return {"chunks": chunks, "more": limit == 0}


@operation
def run(argv: List[str], cwd: Optional[str] = None, unset: Optional[List[str]] = None, timeout: float = 120) -> Json:
    """Runs a command to its end. `unset` holds prefixes of variables to hide from it."""
    started = time.time()
    env = {name: value for name, value in os.environ.items() if not name.startswith(tuple(unset or ()))}
    status: Optional[int]
    try:
        child = subprocess.Popen(
            argv, cwd=cwd, env=env, start_new_session=True,
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
        )  # fmt: skip
        stdout, stderr = child.communicate(timeout=timeout)
        status = child.returncode
    except FileNotFoundError:
        status, stdout, stderr = 127, b"", f"{argv[0]}: command not found".encode()
    except subprocess.TimeoutExpired:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()
        status, stdout, stderr = None, b"", f"{argv[0]} gave no answer in {timeout:g} s".encode()
    texts = {"stdout": stdout.decode(errors="replace"), "stderr": stderr.decode(errors="replace")}
    return dict(texts, status=status, at=started)


@operation
def run_shared(cache: str, since: float, argv: List[str], unset: Optional[List[str]] = None) -> Json:
    """Like run, but takes the outcome of any relay that started the command after `since`."""

    def recent() -> Optional[Json]:
        with contextlib.suppress(ValueError, KeyError):
            outcome: Json = json.loads(read_text(cache) or "")
            if outcome["argv"] == argv and since <= outcome["at"] <= time.time() + 1:
                return outcome
        return None

    outcome = recent()
    with contextlib.suppress(OSError):  # a full disk must not hide the jobs
        if outcome is None:
            with locked(cache):
                outcome = recent()
                if outcome is None:
                    outcome = dict(run(argv, unset=unset, timeout=ABANDONED_LOCK_SECONDS - 5), argv=argv)
                    write_text(cache, json.dumps(outcome))
    return outcome or run(argv, unset=unset)


@operation
def spawn(argv: List[str], cwd: str, log: str) -> None:
    """Starts a process group that outlives the relay."""
    with open(log, "ab") as output:
        child = subprocess.Popen(
            argv, cwd=cwd, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
        )
    threading.Thread(target=child.wait, daemon=True).start()


def command_line(pid: int) -> str:
    if os.path.isdir("/proc/self"):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            return read_text(f"/proc/{pid}/cmdline") or ""
        return ""
    return str(run(["ps", "-ww", "-o", "command=", "-p", str(pid)])["stdout"])


@operation
def signal_groups(pids: List[int], marker: str, name: Optional[str]) -> List[int]:
    """Returns the living pids, after signalling their groups. `marker` tells them from recycled pids."""
    living = [pid for pid in pids if marker in command_line(pid)]
    if name is not None:
        for pid in living:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(pid, signal.Signals[name])
    return living


@operation
def locate(hosts: List[str], port: int, token: str) -> Optional[str]:
    return reach.locate(hosts, port, token)


@operation
def answer_hellos(token: str, seconds: float) -> Json:
    listed = run(["hostname", "-I"])["stdout"].split()
    hosts = [address for address in listed if ":" not in address] or [socket.gethostname()]
    return {"hosts": hosts, "port": reach.answer_hellos(token, seconds)}


@operation
def fetch(host: str, port: int, token: str, path: str, body: Optional[str] = None, timeout: float = 3) -> Optional[str]:
    return reach.request(host, port, path, {reach.TOKEN_HEADER: token}, body, timeout)


def serve(marker: str) -> None:
    output_lock = threading.Lock()

    def answer(request: Json) -> None:
        reply = {"id": request["id"]}
        try:
            reply["result"] = OPERATIONS[request["op"]](**request["args"])
        except Exception as error:
            code = errno.errorcode.get(getattr(error, "errno", None) or 0)
            reply["error"] = {"code": code, "message": str(error)}
        # The leading newline parts a reply from whatever a start-up file printed.
        line = f"\n{marker}{json.dumps(reply, separators=(',', ':'))}\n"
        with output_lock, contextlib.suppress(OSError):
            sys.stdout.buffer.write(line.encode())
            sys.stdout.buffer.flush()

    # Requests under way finish even if the link drops: a submission is never cut in half.
    signal.signal(signal.SIGHUP, lambda *_: None)
    for line in sys.stdin.buffer:
        if line.endswith(b"\n"):
            threading.Thread(target=answer, args=(json.loads(line.decode()),)).start()
