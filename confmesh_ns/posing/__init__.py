"""From any input to checked poses. Where it has none they are found, with pycolmap."""
