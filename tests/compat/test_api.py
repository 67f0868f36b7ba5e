"""LangGraph's public API is ours too, but for what is listed here with its reason."""

import inspect
from fnmatch import fnmatchcase

import langgraph.pregel
import pytest

from stepgraph.pregel import Pregel
from stepgraph.pregel.running import Options
from tests.compat.api_gaps import gaps

SAVER_METHODS = "get get_tuple list put put_writes delete_for_runs get_transcript"

EXCEPTIONS = {
    "the low-level Pregel API": """
        *:NodeBuilder pregel.debug pregel.protocol managed.base *:RemainingStepsManager
        types:PregelExecutableTask types:ensure_valid_checkpointer errors:TaskNotFound
        constants:TASKS constants:CONFIG_KEY_CHECKPOINTER *:CompiledStateGraph.attach_*
        *.stream_channels_asis *.stream_channels_list *:Pregel.validate *Graph.validate
        *:Pregel.*_policy *:CompiledStateGraph.*_policy
    """,
    "how Pregel drives a channel": """
        channels*.consume channels*.UpdateType channels*.ValueType channels*.seen
        channels*:Topic.values channels*.replay_writes channels*.snapshot_frequency
        channels*.after_put
    """,
    "raw checkpoints, and savers that hold them": """
        checkpoint.base.id checkpoint.base:*[Cc]heckpoint checkpoint.base:Checkpoint*
        checkpoint.base:get_* checkpoint.base:writes_sort_key checkpoint.base:DeltaChannelHistory
        checkpoint.base:*Error checkpoint.memory:PersistentDict *Saver(factory)
        checkpoint.postgres.base checkpoint.postgres*:Conn checkpoint.sqlite.utils
        *Saver.*get_delta_channel_history *Saver.config_specs *Saver.cursor
        *Saver.get_next_version *Saver.with_allowlist
    """
    + " ".join(f"*Saver.{name} *Saver.a{name}" for name in SAVER_METHODS.split()),
    "values are stored by one codec, which cannot be replaced": """
        checkpoint.serde.base:* checkpoint.serde.event_hooks checkpoint.serde.types
        *Serializer.*_typed *:EncryptedSerializer(*) *:InvalidModuleError *.with_msgpack_allowlist
        *Store(deserializer) cache.redis
    """,
    "the SQL stores' internals, pipeline mode and approximate indexes": """
        store.postgres.base:*Config store.*.base:Base*Store store.postgres.base:Migration
        store.postgres.base:Row *:get_distance_operator *:PreparedGetQuery
        *Store(pipe) *Store.pipe *Store.supports_pipeline *Store.lock
    """,
    "each cache names this parameter differently": "cache.*set(keys) cache.*set(mapping)",
    'the version="v3" stream': "stream stream.* prebuilt:ToolCallTransformer",
    "deprecated": """
        *:MessageGraph errors:NodeInterrupt *:ValidationNode prebuilt.tool_validator pregel.types
        *:create_tool_calling_executor types:Interrupt.from_ns types:Interrupt.interrupt_id
        checkpoint.postgres.shallow *:*ShallowPostgresSaver
    """,
    "only under the alias": """
        utils utils.config utils.runnable version warnings runtime:BaseUser store.base:Embeddings
    """,
    "not implemented by LangGraph either": "*:RemoteGraph.*bulk_update_state",
    "LangSmith's tracing headers": "*:RemoteGraph(distributed_tracing)",
}
PATTERNS = " ".join(EXCEPTIONS.values()).split()


@pytest.fixture(scope="module")
def found():
    return gaps()


def test_nothing_else_is_missing(found):
    assert [gap for gap in found if not any(fnmatchcase(gap, one) for one in PATTERNS)] == []


def test_each_exception_is_still_needed(found):
    assert [one for one in PATTERNS if not any(fnmatchcase(gap, one) for gap in found)] == []


@pytest.mark.parametrize("method", ["invoke", "ainvoke", "stream", "astream"])
def test_a_call_takes_every_option(method):
    """`**options` would hide a missing one from the comparison of signatures."""
    theirs = inspect.signature(getattr(langgraph.pregel.Pregel, method)).parameters
    ours = {*inspect.signature(getattr(Pregel, method)).parameters, *Options.__annotations__}
    assert set(theirs) - ours == {"kwargs"}
