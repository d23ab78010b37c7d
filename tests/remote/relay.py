"""A transport that misbehaves on request: `python relay.py FOLDER COMMAND...`.

It runs the command and passes both streams on. When a reply comes and `FOLDER/fault` exists, it
removes that file and does to the reply what the file says. Calls are logged to `FOLDER/calls`.
"""

import json
import os
import re
import struct
import subprocess
import sys
import threading
from pathlib import Path

HEADER = struct.Struct("!B?QI")
REPLY, EVENT = 0xF6, 0xF8
folder = Path(sys.argv[1])
far = subprocess.Popen(sys.argv[2:], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
(folder / "pid").write_text(str(far.pid))
silent = threading.Event()


def send(data):
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def frame(kind, call, body, more=False):
    return HEADER.pack(kind, more, call, len(body)) + body


def pass_calls_on():
    with (folder / "calls").open("ab", buffering=0) as log:
        while (data := os.read(0, 65536)) and not silent.is_set():
            log.write(b"".join(re.findall(rb'(?s)\xf5.{13}\["(\w+)"', data)).ljust(1) + b"\n")
            far.stdin.write(data)
            far.stdin.flush()
    if not silent.is_set():
        far.stdin.close()


def misbehave(fault, call, body):
    match fault:
        case {"replace": [old, new]}:
            assert old.encode() in body, body
            send(frame(REPLY, call, body.replace(old.encode(), new.encode())))
        case {"body": text, "kind": kind}:
            send(frame(kind, call, text.encode()))
        case {"raw": text}:
            send(text.encode())
        case "half":
            send(frame(REPLY, call, body)[: HEADER.size + len(body) // 2])
            os._exit(0)
        case "endless":
            while True:
                send(frame(REPLY, call, b" " * 32768, more=True))
        case "flood":
            send(frame(EVENT, call, b'["x"]') * 10_000)
        case "silence":
            silent.set()
            threading.Event().wait()
        case "drop":
            pass


threading.Thread(target=pass_calls_on, daemon=True).start()
while line := far.stdout.readline():
    send(line)
    if line.endswith(b" ready\n"):
        break
while len(header := far.stdout.read(HEADER.size)) == HEADER.size:
    kind, more, call, length = HEADER.unpack(header)
    body = far.stdout.read(length)
    if kind == REPLY and (folder / "fault").exists():
        fault = json.loads((folder / "fault").read_text())
        (folder / "fault").unlink()
        misbehave(fault, call, body)
    else:
        send(header + body)
os._exit(far.wait())
