"""Checks that the poses fit the photos, before training, and that the trained surface explains them."""
