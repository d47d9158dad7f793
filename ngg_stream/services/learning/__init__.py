"""The parts of the learner service."""
