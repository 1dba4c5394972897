"""Matching patches between photos: coarse depth maps to seed from, and the measure behind the multi-view loss.

A plane is the 3-vector p for which p·(u, v, 1) is the inverse depth along the ray (u, v, 1).
"""
