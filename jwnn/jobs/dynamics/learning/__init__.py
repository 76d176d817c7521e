"""A plant that goes on learning from a stream."""
