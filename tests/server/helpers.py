from pathlib import Path

import httpx
from langgraph_sdk import get_sync_client

from tests.support.server import eventually

HIDDEN = "hidden-marker"
SOURCE = Path(__file__).parent / "project" / "graphs.py"
NAMES = (
    "steps",
    "asks",
    "guarded",
    "chat",
    "personal",
    "orders",
    "desk",
    "front",
    "doubling",
    "blocked",
    "agent",
    "locked",
    "made",
    "lent",
)


def config(**more):
    graphs = {name: f"{SOURCE}:{name}" for name in NAMES}
    graphs["desk_aloud"] = {"path": f"{SOURCE}:desk", "stream_nodes": ["speak"]}
    return {"graphs": graphs, **more}


def signed_in(auth="auth", **more):
    return config(auth={"path": f"{SOURCE}:{auth}"}, context=f"{SOURCE}:make_context", **more)


def headers(user):
    return {"Authorization": f"Bearer {user}"} if user else {}


def sdk(server, user=None):
    return get_sync_client(url=server.url, api_key=None, headers=headers(user), timeout=30)


def raw(server, user=None):
    return httpx.Client(base_url=server.url, headers=headers(user), timeout=30)


def refusal(call, *args, **kwargs):
    """The status and detail with which the server refuses an SDK call."""
    try:
        result = call(*args, **kwargs)
        if hasattr(result, "__next__"):
            list(result)
    except httpx.HTTPStatusError as error:
        return error.response.status_code, error.response.json()["detail"]
    raise AssertionError("it was not refused")


def new_thread(client, **options):
    return client.threads.create(**options)["thread_id"]


class Gate:
    """Holds the `hold` node until it is opened, and records which nodes were called."""

    def __init__(self, folder):
        self._path = folder / "gate"
        self.input = {"gate": str(self._path)}

    def calls(self):
        record = self._path.with_suffix(".calls")
        return record.read_text().split() if record.exists() else []

    def reached(self, times=1):
        eventually(lambda: self.calls().count("hold") >= times)

    def open(self):
        self._path.touch()
