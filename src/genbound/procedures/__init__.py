"""The ways to a certificate: `fit`, `certify`, and those that need no hold-out."""
