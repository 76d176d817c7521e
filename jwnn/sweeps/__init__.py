"""Many runs, across cores, devices and hosts: `sweep` and `choose_size`."""
