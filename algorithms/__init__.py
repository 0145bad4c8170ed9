"""The registries, the plugin contract, preprocessing and tuning."""
