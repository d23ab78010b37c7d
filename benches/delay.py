"""A transport with latency: `python delay.py SECONDS COMMAND...` adds that much to a round trip."""

import os
import queue
import subprocess
import sys
import threading
import time

ONE_WAY_SECONDS = float(sys.argv[1]) / 2


def forward(source, target):
    """Passes each piece on when it is due, so that the delay does not limit the rate."""
    pieces = queue.SimpleQueue()

    def take():
        while data := os.read(source, 65536):
            pieces.put((time.monotonic() + ONE_WAY_SECONDS, data))
        pieces.put(None)

    threading.Thread(target=take, daemon=True).start()
    with target:
        for due, data in iter(pieces.get, None):
            time.sleep(max(due - time.monotonic(), 0))
            target.write(data)
            target.flush()


far = subprocess.Popen(sys.argv[2:], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
threading.Thread(target=forward, args=(0, far.stdin), daemon=True).start()
forward(far.stdout.fileno(), sys.stdout.buffer)
os._exit(far.wait())
