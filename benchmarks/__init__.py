"""stepgraph beside its peers. `python -m benchmarks --help` says how to run them.

programs/  what is timed: ordinary programs, run on LangGraph by changing their imports
suites/    which programs race, at what size, and the ratio that each should reach
harness/   the processes, the clock and the table
"""
