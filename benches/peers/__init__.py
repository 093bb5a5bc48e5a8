"""What the benchmarks compare with, written in NumPy and PyTorch."""
