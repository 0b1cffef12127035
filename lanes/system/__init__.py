"""What any program needs from its machine: databases, files, memory and background tasks."""
