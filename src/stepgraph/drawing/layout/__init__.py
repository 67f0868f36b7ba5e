"""Placing a graph on a grid of character cells, for the text and the SVG drawing alike.

Nodes go in layers from top to bottom (`layers`), are ordered and aligned within them
(`columns`), and are wired through the gaps between them (`wires`). `picture` puts it together.
"""
