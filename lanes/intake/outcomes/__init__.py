"""What is kept of a command's output, which is where secrets are."""
