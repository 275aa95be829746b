"""Nothing is lost: the real engine, under faults at every call to a store."""
