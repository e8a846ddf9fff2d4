"""A local page that shows scenes with their objects. What runs in the browser is in `page`."""
