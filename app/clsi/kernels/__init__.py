"""What compiled kernels are made with: the decorators and their cache, SIMD vectors, and top-k selection."""
