"""Learning from a stream: `update`, `observe` and `stream`."""
