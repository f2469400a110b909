"""Where the compiled loop runs: devices, hosts and compiler options."""
