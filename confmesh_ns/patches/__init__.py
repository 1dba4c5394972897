"""Every change that we make to the insides of nerfstudio, viser and Ray.

Each gives its reason, and has a test in tests/patches/. They hold for nerfstudio 1.1.5, the viser 0.2.7 that it
asks for, and Ray 2.50 to 2.61. Check each against the new source before raising a bound in pyproject.toml.
"""
