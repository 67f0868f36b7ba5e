"""Larkspur, a support desk. Start reading at `graph.py`."""
