"""Long-term memory: items that outlive a thread, found by namespace, filter or meaning."""
