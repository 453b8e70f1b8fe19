"""The benchmarks against peers, and of growth. The method is in docs/performance.md."""
