"""Posts, feedback and label records: their types, and their form on the wire."""
