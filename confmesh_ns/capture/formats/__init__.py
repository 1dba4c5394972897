"""Poses as other tools save them. Each module has `find`, which gives the file that marks its format, and `read`.

nerfstudio's converters are not used. They need copied photos, and drop the scale, principal point or place on earth.
"""
