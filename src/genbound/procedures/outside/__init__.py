"""Certifying a model that was trained elsewhere, from files or from Python."""
