"""Finding the one object that the photos are aimed at, apart from its surroundings and what it stands on."""
