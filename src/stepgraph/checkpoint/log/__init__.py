"""A thread as a log: what its rows say, and how they are read, written, rewound and pruned.

Nothing here knows a graph or a user's class: values are the codec's trees throughout.
docs/format.md specifies the records.
"""
