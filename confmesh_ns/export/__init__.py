"""From a trained scene to a file that people can use: cropped, tidied, light and textured."""
