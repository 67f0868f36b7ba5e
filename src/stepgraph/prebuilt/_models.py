"""Chat models: making one from its name, and finding one inside a Runnable."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import RunnableBinding, RunnableSequence
from langchain_core.tools import BaseTool

_PROVIDERS = {
    "anthropic": "langchain_anthropic.ChatAnthropic",
    "azure_openai": "langchain_openai.AzureChatOpenAI",
    "bedrock": "langchain_aws.ChatBedrock",
    "bedrock_converse": "langchain_aws.ChatBedrockConverse",
    "cohere": "langchain_cohere.ChatCohere",
    "deepseek": "langchain_deepseek.ChatDeepSeek",
    "fireworks": "langchain_fireworks.ChatFireworks",
    "google_genai": "langchain_google_genai.ChatGoogleGenerativeAI",
    "google_vertexai": "langchain_google_vertexai.ChatVertexAI",
    "groq": "langchain_groq.ChatGroq",
    "litellm": "langchain_litellm.ChatLiteLLM",
    "mistralai": "langchain_mistralai.ChatMistralAI",
    "nvidia": "langchain_nvidia_ai_endpoints.ChatNVIDIA",
    "ollama": "langchain_ollama.ChatOllama",
    "openai": "langchain_openai.ChatOpenAI",
    "openrouter": "langchain_openrouter.ChatOpenRouter",
    "perplexity": "langchain_perplexity.ChatPerplexity",
    "together": "langchain_together.ChatTogether",
    "upstage": "langchain_upstage.ChatUpstage",
    "xai": "langchain_xai.ChatXAI",
}


def chat_model(model: Any) -> Any:
    """The model that a "provider:name" string names. Anything else is returned as it is."""
    if not isinstance(model, str):
        return model
    provider, _, name = model.partition(":")
    if not name or provider not in _PROVIDERS:
        return _guessed_by_langchain(model)
    package, _, cls = _PROVIDERS[provider].partition(".")
    try:
        module = import_module(package)
    except ModuleNotFoundError as error:
        if error.name != package:
            raise
        raise ImportError(
            f"The model '{model}' needs its provider's package. Install it: "
            f"pip install {package.replace('_', '-')}"
        ) from None
    return getattr(module, cls)(model=name)


def _guessed_by_langchain(model: str) -> Any:
    """langchain, if it is installed, knows rarer providers and can tell one from a bare name."""
    try:
        return import_module("langchain.chat_models").init_chat_model(model)
    except ModuleNotFoundError as error:
        if error.name not in ("langchain", "langchain.chat_models"):
            raise
        raise ValueError(
            f"'{model}' does not name a model. Write \"provider:name\", where the provider is one "
            f"of {', '.join(_PROVIDERS)}; or pass a chat model object."
        ) from None


def _model_step(model: Any) -> Any:
    steps = model.steps if isinstance(model, RunnableSequence) else ()
    return next((s for s in steps if isinstance(s, RunnableBinding | BaseChatModel)), model)


def bare_model(model: Any) -> BaseChatModel:
    """The chat model inside a binding or a sequence."""
    step = _model_step(model)
    found = step.bound if isinstance(step, RunnableBinding) else step
    if not isinstance(found, BaseChatModel):
        raise TypeError(
            f"Expected `model` to be a ChatModel or RunnableBinding, got {type(found).__name__}."
        )
    return found


def needs_tools_bound(model: Any, tools: Sequence[BaseTool], num_builtin: int = 0) -> bool:
    """Whether `model` has no tools yet. If it has some, they must be these."""
    step = _model_step(model)
    if not isinstance(step, RunnableBinding) or "tools" not in step.kwargs:
        return True
    bound = step.kwargs["tools"]
    missing = sorted({tool.name for tool in tools} - set(map(_name_in, bound)))
    if missing or len(bound) != len(tools) + num_builtin:
        raise ValueError(
            f"The model has {len(bound)} tools bound, and they must match the agent's "
            f"{len(tools) + num_builtin}. Missing tools: {missing}. Pass the model unbound."
        )
    return False


def _name_in(spec: Any) -> str | None:
    """A bound tool's name, in OpenAI's format or Anthropic's."""
    return spec.get("function", spec).get("name") if isinstance(spec, Mapping) else None
