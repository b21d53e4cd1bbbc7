"""The cinelabel server. These calls block, so the logic makes them off Slicer's main thread."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import requests

CONNECT_SECONDS, ANSWER_SECONDS = 5, 600


class Problem(Exception):
    """A sentence for the reader."""


class Client:
    def __init__(self, address: str, token: str = "") -> None:
        address = address.strip().rstrip("/").removesuffix("/ohif")  # as `cinelabel serve` prints it
        self.address = address if "://" in address else f"http://{address}"
        self._headers = {"Authorization": f"Bearer {token.strip()}"} if token.strip() else {}

    def info(self) -> Any:
        return self._ask("GET", "info/").json()

    def next(self, task: str, rater: str) -> Any:
        return self._ask("POST", "activelearning/uncertainty", json={"task": task, "rater": rater}).json()

    def cine(self, image: str) -> Any:
        return self._ask("GET", "datastore/image/info", params={"image": image}).json()

    def download_volume(self, image: str, path: Path) -> None:
        path.write_bytes(self._ask("GET", "datastore/image", params={"image": f"{image}.nrrd"}).content)

    def upload(self, path: Path) -> str:
        return str(self._ask("PUT", "datastore/image", files={"file": (path.name, path.read_bytes())}).json()["image"])

    def infer(self, task: str, image: str, params: dict[str, Any], picture: Path | None = None) -> Any:
        files = {"label": (picture.name, picture.read_bytes())} if picture else None
        query, form = {"image": image, "output": "json"}, {"params": json.dumps(params)}
        return self._ask("POST", f"infer/{task}", params=query, data=form, files=files).json()

    def maps(self, task: str, image: str) -> bytes:
        return self._ask("POST", f"infer/{task}", params={"image": image, "output": "image"}).content

    def save(self, image: str, labels: list[dict[str, Any]]) -> None:
        for label in labels:
            self._ask("PUT", "datastore/label", params={"image": image}, files={"label": ("l.json", json.dumps(label))})

    def train(self, task: str) -> None:
        self._ask("POST", f"train/{task}")

    def _ask(self, method: str, path: str, **content: Any) -> requests.Response:
        try:
            reply = requests.request(
                method,
                f"{self.address}/{path}",
                headers=self._headers,
                timeout=(CONNECT_SECONDS, ANSWER_SECONDS),
                **content,
            )
        except requests.exceptions.SSLError:
            raise Problem(f"The certificate of {self.address} is not trusted.") from None
        except requests.RequestException:
            raise Problem(f"The server at {self.address} does not answer.") from None
        if reply.status_code == 401:
            raise Problem("The server needs its token. Type it in, and connect again.")
        if not reply.ok:
            ours = reply.headers.get("content-type") == "application/json"
            raise Problem(reply.json()["detail"] if ours else f"The server failed with error {reply.status_code}.")
        return reply
