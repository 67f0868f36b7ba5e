"""State keys that the engine fills in. Nodes read them and cannot write them."""

from stepgraph.managed.is_last_step import IsLastStep, RemainingSteps

__all__ = ["IsLastStep", "RemainingSteps"]
