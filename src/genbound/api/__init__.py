"""`cluster.scheduler`, at the path that the manual gives for it."""
