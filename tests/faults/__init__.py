"""The services under crashes and outages, checked from outside. See docs/guarantees.md."""
