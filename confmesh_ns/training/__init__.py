"""What makes a training step cost only what its view sees."""
