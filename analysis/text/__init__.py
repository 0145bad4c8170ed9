"""Every sentence of an answer."""
