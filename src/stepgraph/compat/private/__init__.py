"""Names that are not in LangGraph's public API, but that packages built on it import.

They exist only under the `langgraph` alias.
"""

ADDITIONS: dict[str, str] = {}
"""A module of LangGraph's, and the module here whose names it gains."""
