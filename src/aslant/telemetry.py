"""Keeps OpenVINO and ONNX Runtime from reporting usage to their makers."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock

_OPT_OUTS = ("OPENVINO_TELEMETRY_OPTOUT", "ORT_DISABLE_TELEMETRY")
_lock = RLock()


@contextmanager
def no_telemetry() -> Iterator[None]:
    """Wrap the import of those libraries in this: each reads its switch once, as it starts.

    The environment is put back afterwards, so the user's other programs are not affected.
    """
    with _lock:
        before = {name: os.environ[name] for name in _OPT_OUTS if name in os.environ}
        os.environ.update(dict.fromkeys(_OPT_OUTS, "1"))
        try:
            yield
        finally:
            for name in _OPT_OUTS:
                del os.environ[name]
            os.environ.update(before)
