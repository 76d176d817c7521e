"""System identification: from measured records to a plant that simulates and forecasts."""
