"""Runs a compiled graph. `docs/architecture.md` follows one call through these modules."""
