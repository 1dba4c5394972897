"""What every stage passes on: cameras, photos and Gaussians."""
