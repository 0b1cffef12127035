"""Registering memlane with coding agents, by editing their settings files."""
