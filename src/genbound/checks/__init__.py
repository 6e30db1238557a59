"""Signs that the rows of a table are not what a certificate would assume."""
