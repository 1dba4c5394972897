"""Where Gaussians start, and where they are added and removed."""
