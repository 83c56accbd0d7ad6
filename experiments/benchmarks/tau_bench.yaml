# The user is called only beside a live model. This is τ-bench's own default.
tau_bench:
  user: {litellm: gpt-4o}
