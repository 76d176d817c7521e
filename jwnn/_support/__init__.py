"""What every layer stands on: the pytree base, compiling, threads, errors and safe writing."""
