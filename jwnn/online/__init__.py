"""Learning as rows arrive: `stream`, and the `update` and `observe` of the jobs' results."""
