"""Locate radio devices without line of sight, from few labels."""
