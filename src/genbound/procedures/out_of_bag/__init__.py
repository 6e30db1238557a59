"""Certifying a fitted forest from the rows outside the bag of each member."""
