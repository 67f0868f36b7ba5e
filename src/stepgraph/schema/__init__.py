"""What a graph's annotations say: its keys, their reducers and types, and its context."""
