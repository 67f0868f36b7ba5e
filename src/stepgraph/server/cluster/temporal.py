"""Reaching Temporal. TLS and the API key come from its own `TEMPORAL_*` variables."""

from __future__ import annotations

import asyncio
import os
import re
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import NamedTuple

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.envconfig import ClientConfigProfile
from temporalio.service import RPCError, RPCStatusCode

from stepgraph.loading import LoadError
from stepgraph.server.cluster.workflow import WAKE, WORKFLOW

_CONNECT_SECONDS = 15
_CALL_TIMEOUT = timedelta(seconds=5)
_ADVICE = {
    RPCStatusCode.NOT_FOUND: "Create the namespace, or name another with --temporal-namespace.",
    RPCStatusCode.UNAUTHENTICATED: "Check TEMPORAL_API_KEY.",
    RPCStatusCode.PERMISSION_DENIED: "Check TEMPORAL_API_KEY and the namespace.",
}


class Address(NamedTuple):
    host_and_port: str
    namespace: str | None = None


@dataclass
class Temporal:
    client: Client
    task_queue: str
    takeover_seconds: int

    async def wake(self, thread_id: str, *, signal: bool = True) -> None:
        """See that the thread has a workflow and, with `signal`, that it looks for runs again."""
        await self.client.start_workflow(
            WORKFLOW,
            args=[thread_id, self.takeover_seconds],
            id=f"{self.task_queue}/{thread_id}",
            task_queue=self.task_queue,
            id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
            start_signal=WAKE if signal else None,
            # A worker can die with a workflow task in hand, too.
            task_timeout=timedelta(seconds=self.takeover_seconds),
            rpc_timeout=_CALL_TIMEOUT,
        )


async def connect(address: Address) -> Client:
    """A client whose address, credentials and namespace have all been seen to work."""
    where = address.host_and_port
    if not re.fullmatch(r"(\[[\w:.%]+\]|[\w.-]+):\d{1,5}", where):
        raise LoadError("--temporal takes HOST:PORT, such as localhost:7233.")
    try:
        options = _profile(address).to_client_connect_config()
    except (OSError, RuntimeError, ValueError) as error:
        raise LoadError(f"Temporal's settings cannot be used: {error}") from None
    try:
        async with asyncio.timeout(_CONNECT_SECONDS):
            client = await Client.connect(**options)
            request = DescribeNamespaceRequest(namespace=client.namespace)
            await client.workflow_service.describe_namespace(request)
    except RPCError as error:
        advice = _ADVICE.get(error.status, "")
        raise LoadError(f"Temporal at {where} refused: {error.message} {advice}".strip()) from None
    except (RuntimeError, ValueError, TimeoutError) as error:
        raise LoadError(
            f"Cannot connect to Temporal at {where}, {'with' if options.get('tls') else 'without'} "
            "TLS. Check the address, TEMPORAL_API_KEY and the TEMPORAL_TLS settings.\n"
            f"{str(error) or 'It did not answer.'}"
        ) from None
    return client


def _profile(address: Address) -> ClientConfigProfile:
    # The default profile in a home folder may hold the key to some other address.
    named = {"TEMPORAL_CONFIG_FILE", "TEMPORAL_PROFILE"} & os.environ.keys()
    profile = ClientConfigProfile.load(disable_file=not named)
    namespace = address.namespace or profile.namespace or "default"
    return replace(profile, address=address.host_and_port, namespace=namespace)
