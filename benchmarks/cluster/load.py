"""Clients of the stock SDK that carry on, as real ones must, when a server or Postgres is away."""

import asyncio
import itertools
import uuid
from contextlib import AsyncExitStack

import httpx
from langgraph_sdk import get_client

_QUEUED = 3
_TROUBLE = (httpx.TransportError, httpx.HTTPStatusError)


class Load(AsyncExitStack):
    """Each thread keeps a few runs queued. Every call goes to the next server in turn."""

    def __init__(self, urls, threads, jobs, wait):
        super().__init__()
        self.jobs = jobs
        self.answered = {str(uuid.uuid4()): set() for _ in range(threads)}
        self._urls = urls
        self._wait = wait

    @property
    def total(self):
        return self.jobs * len(self.answered)

    @property
    def done(self):
        return sum(map(len, self.answered.values()))

    async def __aenter__(self):
        # The SDK's pool slows down with its size, so each thread has clients of its own.
        self._clients = {}
        for thread in self.answered:
            clients = [get_client(url=url, api_key=None, timeout=60) for url in self._urls]
            self._clients[thread] = itertools.cycle(
                [await self.enter_async_context(client) for client in clients]
            )
        return self

    async def drive(self):
        async with asyncio.TaskGroup() as group:
            for thread in self.answered:
                group.create_task(self._drive(thread))

    async def log_of(self, thread):
        state = await self._persist(thread, lambda client: client.threads.get_state(thread))
        return state["values"].get("log", [])

    async def _drive(self, thread):
        await self._persist(
            thread, lambda client: client.threads.create(thread_id=thread, if_exists="do_nothing")
        )
        queued = []
        for job in range(self.jobs):
            queued.append((job, await self._send(thread, job)))
            if len(queued) == _QUEUED:
                await self._await(thread, *queued.pop(0))
        for job, run_id in queued:
            await self._await(thread, job, run_id)

    async def _send(self, thread, job):
        given = {"job": job, "wait": self._wait, "log": [f"{job} input"]}
        while True:
            try:
                client = next(self._clients[thread])
                run = await client.runs.create(thread, "job", input=given, metadata={"job": job})
                return run["run_id"]
            except _TROUBLE as error:
                _raise_unless_passing(error)
            await asyncio.sleep(1)  # it may have been accepted, and only the answer lost
            for run in await self._persist(thread, lambda client: client.runs.list(thread)):
                if run["metadata"]["job"] == job:
                    return run["run_id"]

    async def _await(self, thread, job, run_id):
        async def join(client):
            return await client.runs.join(thread, run_id)

        async def stream(client):
            parts = [part async for part in client.runs.join_stream(thread, run_id)]
            return [{}, *(part.data for part in parts if part.event == "values")][-1]

        output = await self._persist(thread, join if job % 2 else stream)
        if output.get("log", [])[-1:] == [f"{job} reply"]:
            self.answered[thread].add(job)
        else:
            print(f"Run {run_id}, job {job} of its thread, gave {output}")

    async def _persist(self, thread, call):
        while True:
            try:
                return await call(next(self._clients[thread]))
            except _TROUBLE as error:
                _raise_unless_passing(error)
                await asyncio.sleep(0.2)


def _raise_unless_passing(error):
    if isinstance(error, httpx.HTTPStatusError) and error.response.status_code != 503:
        raise error
