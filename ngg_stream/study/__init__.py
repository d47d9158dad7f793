"""Offline questions about a model and a corpus."""
