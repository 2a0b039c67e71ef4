"""Reads growing logs from offsets that the caller keeps."""

import base64
import contextlib
import os
import time
from typing import Dict, Iterator, List, Optional, Tuple

from muster_relay.files import Json, entries


def follow(
    folder: str, offsets: Dict[str, int], names: Optional[List[str]], tail: Optional[int], limit: int,
    max_age: Optional[float] = None, max_lag: Optional[int] = None,
) -> Json:  # fmt: skip
    """Returns what each file gained past its offset, with `limit` bytes shared so that no log starves another.

    Unseen files start `tail` bytes from their end, or at their end if older than `max_age` seconds.
    Any file starts at most `max_lag` bytes from its end.
    """
    now, gains = time.time(), []
    for name, stat in _stats(folder, entries(folder) if names is None else names):
        size, start = stat.st_size, offsets.get(name)
        if start == size or (start is None and size == 0):
            continue
        if start is None:
            is_old = max_age is not None and now - stat.st_mtime > max_age
            start = size if is_old else 0 if tail is None else max(0, size - tail)
        elif start > size:  # truncated
            start = 0
        start = start if max_lag is None else max(start, size - max_lag)
        gains.append((size - start, name, start))

    chunks, more = [], False
    for done, (gain, name, start) in enumerate(sorted(gains)):
        share = min(gain, max(1, limit // (len(gains) - done)))
        with contextlib.suppress(FileNotFoundError), open(os.path.join(folder, name), "rb", buffering=0) as file:
            file.seek(start)
            data = file.read(share)
            chunks.append({"name": name, "start": start, "data": base64.b64encode(data).decode()})
            limit, more = limit - len(data), more or share < gain
    return {"chunks": sorted(chunks, key=lambda chunk: str(chunk["name"])), "more": more}


def _stats(folder: str, names: List[str]) -> Iterator[Tuple[str, os.stat_result]]:
    """Opening a file refreshes the size that NFS has cached, which stat alone would not."""
    for name in names:
        try:
            file = os.open(f"{folder}/{name}", os.O_RDONLY)
        except FileNotFoundError:
            continue
        try:
            yield name, os.fstat(file)
        finally:
            os.close(file)
