"""Learning rules, and the parts that they combine."""
