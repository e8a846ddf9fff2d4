"""Networks in torch, and their files."""
