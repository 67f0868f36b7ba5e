"""Placing a graph on a grid of character cells, for the text and the SVG drawing alike.

Nodes go in `layers` from top to bottom, get an order (`ordering`) and a place (`columns`) within
them, and are joined through the gaps between them (`wires`). `picture` puts it together.
"""
