"""Captures too large for one device: overlapping blocks, trained and meshed on Ray, and welded into one mesh."""
