"""The HTTP API and its console."""
