"""Free text as features: hashed n-grams, or a pretrained sentence encoder."""
