"""What the server counts, for Prometheus."""

from __future__ import annotations

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_SECONDS = (0.005, 0.025, 0.1, 0.5, 2, 10, 30, 120, 600)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter(
            "stepgraph_requests", "HTTP requests.", ["method", "route", "status"], registry=registry
        )
        self.runs = Counter(
            "stepgraph_runs", "Runs executed to their end.", ["graph", "status"], registry=registry
        )
        self.run_seconds = Histogram(
            "stepgraph_run_seconds",
            "Time taken by a run's last attempt.",
            ["graph"],
            buckets=_SECONDS,
            registry=registry,
        )
        self.running = Gauge("stepgraph_runs_running", "Runs executing here.", registry=registry)
        self.pending = Gauge("stepgraph_runs_pending", "Runs yet to begin.", registry=registry)
        self.listeners = Gauge("stepgraph_listeners", "Open streams and waits.", registry=registry)
