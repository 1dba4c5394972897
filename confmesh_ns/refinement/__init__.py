"""Moving a mesh's vertices until the original photos agree on it, which finds detail finer than the Gaussians."""
