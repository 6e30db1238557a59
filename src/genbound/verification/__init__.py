"""Opening a saved result, and checking it against its model and its data."""
