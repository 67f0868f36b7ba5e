"""Reading from a function's source what it may return, without calling any of the user's code.

This is a small abstract interpreter. It follows variables, constants, closures and calls to the
user's own helpers; whatever else it meets is unknown, and nothing unknown is ever a fault.
"""
