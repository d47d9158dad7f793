"""The whole system on one machine, with servers that it starts and removes itself."""
