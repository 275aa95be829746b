"""The loops that run until they are stopped, and outlast a store or queue that fails."""
