"""Reading and writing objects: one module a format."""
