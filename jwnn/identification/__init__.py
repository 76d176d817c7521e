"""Plants and series: `identify`."""
