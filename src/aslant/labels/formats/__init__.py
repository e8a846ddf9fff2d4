"""One module a format. `aslant.labels.catalogue` lists them."""
