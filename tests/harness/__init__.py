"""Real Kafka and Redis servers for tests and benchmarks. See docs/testing.md."""
