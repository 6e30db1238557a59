"""Why a model generalises: its margins, the ladder of bounds, and learning from experts."""
