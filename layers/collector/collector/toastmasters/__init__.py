"""The Toastmasters dashboard: its exports cached by date, and snapshots built from the cache alone."""
