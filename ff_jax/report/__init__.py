"""Pages of figures, for one run or for several."""
