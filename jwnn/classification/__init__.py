"""Classification: `classify`."""
