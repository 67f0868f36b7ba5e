"""Turning to other models when one fails."""

from typing import Any

from langchain_core.language_models import BaseChatModel

from stepgraph.agents.middleware._retry import ErrorFilter, matches
from stepgraph.agents.middleware.types import AgentMiddleware, ModelRequest
from stepgraph.engine.driver import Driver
from stepgraph.prebuilt._calling import Handler, wrapper_forms
from stepgraph.prebuilt._models import chat_model


class ModelFallbackMiddleware(AgentMiddleware):
    """On an error that matches `fallback_on`, tries each model in turn, and raises the last's."""

    def __init__(
        self,
        first_model: str | BaseChatModel,
        *additional_models: str | BaseChatModel,
        fallback_on: ErrorFilter = (Exception,),
    ) -> None:
        self.models = [chat_model(model) for model in (first_model, *additional_models)]
        self.fallback_on = fallback_on

    async def _wrap(self, driver: Driver, request: ModelRequest, handler: Handler) -> Any:
        for fallback in self.models:
            try:
                return await handler(request)
            except Exception as error:
                if not matches(error, self.fallback_on):
                    raise
            request = request.override(model=fallback)
        return await handler(request)

    wrap_model_call, awrap_model_call = wrapper_forms(_wrap)
