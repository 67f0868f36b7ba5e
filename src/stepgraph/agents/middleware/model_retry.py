"""Retrying a model call that fails."""

from langchain_core.messages import AIMessage

from stepgraph.agents.middleware._retry import Retrying
from stepgraph.agents.middleware.types import ModelRequest, ModelResponse
from stepgraph.prebuilt._calling import wrapper_forms


class ModelRetryMiddleware(Retrying):
    """Retries the errors that match `retry_on`, waiting `backoff_factor` times longer each time.

    After `max_retries`, `on_failure` decides: "continue" ends the turn with a message that quotes
    the error, a function gives that message's text, and "error" raises.
    """

    wrap_model_call, awrap_model_call = wrapper_forms(Retrying.with_retries)

    def _wording(self, request: ModelRequest, how: str) -> str:
        return f"Model call failed {how}"

    def _report(self, request: ModelRequest, text: str) -> ModelResponse:
        return ModelResponse([AIMessage(text)])
