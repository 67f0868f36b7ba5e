"""Lists of workloads. `benchmarks.__main__` names them."""
