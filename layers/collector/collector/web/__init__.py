"""The web page. It reads requests, calls the application layer and draws HTML."""
