"""Scoring a mesh against a true surface."""
