"""Durable threads: the log of steps, its codec, and the databases that hold it."""
