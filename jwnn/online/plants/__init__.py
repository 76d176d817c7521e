"""The filters that a plant goes on learning with."""
