"""The host's side of training: joins the compiled loop to run folders."""
