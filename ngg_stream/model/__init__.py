"""Heads, the learning loop, the model file and the estimators. No network."""
