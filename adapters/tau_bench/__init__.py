"""The original τ-bench, wherever `tau_bench` can be imported: airline and retail."""
