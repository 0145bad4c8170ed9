"""Helpers that every step may use: formatting, options, output folders and the machine."""
