"""What a test does when a program that it needs is not installed."""

import os

import pytest


def missing(advice):
    """Skip, saying what to install. CI installs everything, so there it is a failure."""
    if os.environ.get("CI") == "true":
        pytest.fail(advice)
    pytest.skip(advice)
