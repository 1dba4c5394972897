"""Accurate unbounded meshes from posed photos."""
