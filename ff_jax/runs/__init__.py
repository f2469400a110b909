"""The host's side of training: the loop around the compiled one, and the run folder."""
