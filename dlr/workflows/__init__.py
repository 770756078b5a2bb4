"""train, predict, evaluate and tune: the only paths, shared by every front."""
