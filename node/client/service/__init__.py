"""Running the node under the system's service manager."""
