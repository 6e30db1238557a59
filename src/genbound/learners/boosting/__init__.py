"""The engine that every booster shares, with LPBoost and the regressor."""
