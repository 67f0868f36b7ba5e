"""Drive runs through two servers and three workers while breaking them, and count the damage."""

import asyncio
import time
from collections import Counter

from benchmarks.cluster.load import Load
from benchmarks.cluster.stage import staged
from benchmarks.cluster.verdict import Fault, Verdict, judge_thread, takeovers

_FROZEN_SECONDS = 8
_GIVE_UP_SECONDS = 240


class Saboteur:
    def __init__(self, stage, servers, workers):
        self.faults = []
        self._stage = stage
        self._servers = servers
        self._healthy = workers

    async def kill_worker(self):
        victim = await self._busiest()
        self._note("killed a worker", victim)
        victim.kill()
        self._healthy.append(await asyncio.to_thread(self._stage.cluster.worker))

    async def freeze_worker(self):
        victim = await self._busiest()
        self._note(f"froze a worker for {_FROZEN_SECONDS} s", victim)
        victim.freeze()
        await asyncio.sleep(_FROZEN_SECONDS)
        victim.thaw()
        self._healthy.append(victim)

    async def kill_server(self):
        self._note("killed a server")
        self._servers[0].kill()
        await asyncio.to_thread(self._servers[0].start)

    async def crash_postgres(self):
        self._note("crashed and restarted Postgres")
        await asyncio.to_thread(self._stage.postgres.restart, "immediate")

    async def _busiest(self):
        """Take out the worker that has begun the most runs just now, and so is in the middle."""
        while True:
            since = time.time() - 0.1
            begun = Counter(each.pid for each in self._stage.attempts() if each.began > since)
            victim = max(self._healthy, key=lambda worker: begun[worker.process.pid])
            if begun[victim.process.pid] and len(self._healthy) > 1:
                self._healthy.remove(victim)
                return victim
            await asyncio.sleep(0.05)

    def _note(self, what, worker=None):
        self.faults.append(Fault(what, time.time(), worker and worker.process.pid))


def check(short):
    """Whether the cluster passed."""
    with staged() as stage:
        workers = [stage.cluster.starting_worker() for _ in range(3)]
        servers = [stage.cluster.server() for _ in range(2)]
        saboteur = Saboteur(stage, servers, [worker.ready() for worker in workers])
        of_workers = [saboteur.kill_worker, saboteur.freeze_worker]
        # Postgres goes first, since a replacement that starts while it is away would exit.
        plan = [saboteur.crash_postgres, *of_workers, saboteur.kill_server]
        urls = [server.url for server in servers]
        if short:
            load = Load(urls, threads=10, jobs=20, wait=0.2)
        else:
            load, plan = Load(urls, threads=25, jobs=40, wait=0.2), plan + of_workers
        began = time.time()
        seconds, flaws = asyncio.run(_endure(load, plan))
        taken = takeovers(stage.attempts(), saboteur.faults)
        for fault, waits in taken.items():
            slowest = f", the slowest after {max(waits):.1f} s" if waits else ""
            what = f"{fault.time - began:5.1f} s  {fault.what}" if fault else "With no fault"
            print(f"{what}: {len(waits)} taken over{slowest}")
        struck = saboteur.faults
        missed = len(struck) < len(plan) or any(f.pid and not taken[f] for f in struck)
        if missed:
            print("A fault was not struck, or cut no run short, so the check proves too little.")
        slowest = max((wait for waits in taken.values() for wait in waits), default=0)
        verdict = Verdict(load.total, *flaws, slowest, load.done / seconds)
        if not verdict.passed:
            print(stage.cluster.logs()[-8000:])
    print(verdict)
    return verdict.passed and not missed


async def _endure(load, plan):
    async def strike(fault, after_runs):
        while load.done < after_runs:
            await asyncio.sleep(0.05)
        await fault()

    async with load:
        began, spacing = time.monotonic(), load.total / (len(plan) + 1)
        strikes = [asyncio.create_task(strike(f, n * spacing)) for n, f in enumerate(plan, 1)]
        try:
            await asyncio.wait_for(load.drive(), _GIVE_UP_SECONDS)
        except TimeoutError:
            print(f"Gave up after {_GIVE_UP_SECONDS} s. Runs not yet answered count as lost.")
        seconds = time.monotonic() - began
        # A frozen worker must have woken, and had its chance to do harm.
        for ended in (await asyncio.wait(strikes, timeout=_FROZEN_SECONDS + 5))[0]:
            ended.result()
        await asyncio.sleep(1)
        judged = [
            judge_thread(load.jobs, await load.log_of(t), a) for t, a in load.answered.items()
        ]
    return seconds, [sum(counts) for counts in zip(*judged, strict=True)]
