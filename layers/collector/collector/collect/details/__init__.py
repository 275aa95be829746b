"""Detail pages: fetching them, and reading their facts with those of their listings."""
