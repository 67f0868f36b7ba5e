"""The programs that are timed.

A program is a function that builds what it needs and returns `run`, which is called many times.
`run` returns plain data, or an awaitable of it. A program that holds a resource is a context
manager, sync or async, that yields `run`.

In LangGraph's process, the modules here are loaded with their `stepgraph` imports rewritten.
"""
