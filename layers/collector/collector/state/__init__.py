"""The rows of the state table: who may write them, and how they change."""
