"""The application layer: what the command line, the web page and the Python API can do."""
