"""INSPIRE-HEP: searching its literature, from here or through a relay."""
