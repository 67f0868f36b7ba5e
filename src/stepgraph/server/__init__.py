"""Graphs behind HTTP, for the stock `langgraph-sdk` clients.

    api/        routes: parse a request, ask the service, answer
    service     the parts below, opened and closed together
    admission   what a request must pass to become a run
    adoption    stored threads that have no record yet
    boundary/   what a caller may write and read
    executor    one attempt at one run; `driving` is its work

The executor meets the rest of the world at three seams, each replaceable without the others:
`records` (where runs are kept), `dispatch` (who starts them) and `events` (how listeners hear).
"""

from importlib.util import find_spec

if not all(map(find_spec, ("starlette", "uvicorn", "cronsim", "prometheus_client", "dotenv"))):
    raise ImportError("The server needs its extra: pip install 'stepgraph[server]'")

# A label cannot hold a period, and in a listing "*" would match every user.
_ESCAPES = str.maketrans({"%": "%25", ".": "%2E", "*": "%2A"})


def user_namespace(identity: str) -> tuple[str, ...]:
    """Where in the store a signed-in user's own items are."""
    return ("users", identity.translate(_ESCAPES))
