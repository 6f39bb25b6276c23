"""One broker for all of pytest-xdist's processes, started only if a test asks for it.

The main process owns it, since it outlives the others. They ask through files in a folder.
"""

import tempfile
import threading
from contextlib import ExitStack
from pathlib import Path

from tests.support.kafka import TEST_SETTINGS
from tests.support.waiting import wait_until
from worker.local.broker.jars import FETCH_TIMEOUT_S, NoBroker


class BrokerOwner:
    def __init__(self):
        self._folder = tempfile.TemporaryDirectory(prefix="theta-tests-")
        self.folder = self._folder.name
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def close(self):
        self._done.set()
        self._thread.join()
        self._folder.cleanup()

    def _serve(self):
        while not Path(self.folder, "wanted").exists():
            if self._done.wait(0.1):
                return
        with ExitStack() as stack:
            try:
                from worker.local.broker import local_broker

                answer = f"ready {stack.enter_context(local_broker(None, TEST_SETTINGS)).servers}"
            except Exception as error:
                answer = f"{'absent' if isinstance(error, NoBroker) else 'failed'} {error}"
            Path(self.folder, "draft").write_text(answer)
            Path(self.folder, "draft").rename(Path(self.folder, "answer"))
            self._done.wait()


def ask_for_broker(folder):
    Path(folder, "wanted").touch()
    wait_until(Path(folder, "answer").exists, FETCH_TIMEOUT_S)
    outcome, _, detail = Path(folder, "answer").read_text().partition(" ")
    if outcome != "ready":
        raise (NoBroker if outcome == "absent" else RuntimeError)(detail)
    return detail
