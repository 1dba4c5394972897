"""Every change that we make to the insides of nerfstudio and Ray.

Each gives its reason, and has a test in tests/patches/. They hold for nerfstudio 1.1.5 and Ray 2.50 to 2.61, which are
the bounds in pyproject.toml. Check each against the new source before raising a bound.
"""
