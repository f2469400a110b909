"""The step, the compiled loop and their placement on devices. Nothing here touches a file."""
