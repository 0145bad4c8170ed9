"""From a name, a path or an address to local files."""
