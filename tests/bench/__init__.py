"""The benchmarks behind docs/performance.md. `make bench` builds and runs them."""
