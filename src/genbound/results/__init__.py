"""A model with its certificate, and the folder that holds them."""
