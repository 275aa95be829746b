"""HTTP: the client, its guards and retries, and decoding."""
