"""The model in Redis: a snapshot, and a log of the steps since."""
