"""What runs and sweeps keep on disk. docs/run-folder.md describes the format."""
