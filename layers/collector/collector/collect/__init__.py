"""One run of one source: its claim, its pages, its listings, its removals and its health."""
