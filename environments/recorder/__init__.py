"""Recording games while they are played. `framestep.recordings` reads them."""
