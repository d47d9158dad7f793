"""The services: thin wiring of Kafka, Redis and the model."""
