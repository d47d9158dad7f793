"""Kafka: topics, batches, transactions and dead letters. Only this package talks to it."""
