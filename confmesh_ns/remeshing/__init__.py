"""Changing a mesh's triangles while keeping its shape. It runs on the CPU, and measures in pixel footprints."""
