"""One module for each operator family, named as its generators are."""
