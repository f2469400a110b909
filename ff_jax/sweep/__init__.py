"""Many runs in one folder: their grid, their names and their summary."""
