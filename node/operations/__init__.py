"""Every module here is imported, and registers its operations with `@operation`."""
