"""The node cache: results kept by their input, so that a node need not run again."""
