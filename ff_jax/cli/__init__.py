"""What the commands share: flags, signals and text for the screen."""
