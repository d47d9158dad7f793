"""Settings: frozen groups of fields, each with its default and description stated once."""
