import re
from pathlib import Path

import httpx
from langgraph_sdk import get_sync_client

from tests.support.server import ServerProcess

LARKSPUR = Path(__file__).parents[3] / "examples" / "larkspur"


class Inspected(ServerProcess):
    @property
    def link(self):
        return re.search(r"Inspector: (\S+)", self.log)[1]

    @property
    def token(self):
        return self.link.partition("#token=")[2]

    def operator(self):
        headers = {"X-Inspector-Token": self.token}
        return httpx.Client(base_url=f"{self.url}/inspector/api", headers=headers, timeout=60)

    def client(self, customer=None):
        headers = {"Authorization": f"Bearer {self.keys[customer]}"} if customer else {}
        return get_sync_client(url=self.url, api_key=None, headers=headers)

    def thread_after(self, graph, given, customer=None, **options):
        with self.client(customer) as client:
            thread = client.threads.create()["thread_id"]
            client.runs.wait(thread, graph, input=given, **options)
        return thread
