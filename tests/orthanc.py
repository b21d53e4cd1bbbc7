"""Debian's Orthanc. It listens on every interface, so it runs in a network namespace that has only loopback.

Run as a script inside that namespace, this file starts Orthanc and relays to it from a socket that it was handed.
"""

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path

import httpx

PLUGIN = Path("/usr/share/orthanc/plugins/libOrthancDicomWeb.so")
PATH = f"{os.environ['PATH']}:/usr/sbin:/sbin"
INNER_PORT = 8042


class Orthanc:
    def __init__(self, folder, users=None):
        from helpers import free_port, need

        there = PLUGIN.exists() and all(shutil.which(name, path=PATH) for name in ("Orthanc", "unshare", "ip"))
        need("Orthanc", there, "apt install orthanc orthanc-dicomweb iproute2")
        self.folder, self.port = folder, free_port()
        self.root = f"http://127.0.0.1:{self.port}/dicom-web"
        self.http = httpx.Client(
            base_url=f"http://127.0.0.1:{self.port}", auth=next(iter((users or {}).items()), None), trust_env=False
        )
        self.http.headers["connection"] = "close"  # Orthanc drops idle ones within a second
        config = {
            "StorageDirectory": str(folder),
            "Plugins": [str(PLUGIN)],
            "HttpPort": INNER_PORT,
            "DicomServerEnabled": False,
            "AuthenticationEnabled": bool(users),
            "RegisteredUsers": users or {},
            "DefaultEncoding": "Utf8",
        }
        (folder / "config.json").write_text(json.dumps(config))

    def __enter__(self):
        from helpers import wait_for

        with socket.create_server(("127.0.0.1", self.port)) as door, (self.folder / "log.txt").open("a") as log:
            command = ["unshare", "--map-root-user", "--net", sys.executable, __file__, str(door.fileno()), self.folder]
            self.process = subprocess.Popen(
                command, pass_fds=[door.fileno()], env=os.environ | {"PATH": PATH}, stderr=log, start_new_session=True
            )
        wait_for(self._answers)
        return self

    def __exit__(self, *error):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def _answers(self):
        assert self.process.poll() is None, (self.folder / "log.txt").read_text()
        with contextlib.suppress(httpx.TransportError):
            return self.http.get("/system").is_success

    def add(self, *paths):
        for path in paths:
            self.http.post("/instances", content=Path(path).read_bytes()).raise_for_status()

    def count(self):
        return len(self.http.get("/instances").json())


def _pump(source, sink):
    with contextlib.suppress(OSError):
        while data := source.recv(2**16):
            sink.sendall(data)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)


if __name__ == "__main__":
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    subprocess.Popen(["Orthanc", f"{sys.argv[2]}/config.json"])
    door = socket.socket(fileno=int(sys.argv[1]))
    while True:
        outer, _ = door.accept()
        try:
            inner = socket.create_connection(("127.0.0.1", INNER_PORT))
        except OSError:
            outer.close()
            continue
        for pair in ((outer, inner), (inner, outer)):
            threading.Thread(target=_pump, args=pair, daemon=True).start()
