tau_bench: {}
