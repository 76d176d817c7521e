"""The formulas behind `jwnn.density`, in NumPy: bins, mixtures of kernels and polygons."""
