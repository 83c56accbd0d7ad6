# C5's decisions are recorded, and every call runs.
audit:
  policy: {default: expected-tool, tau2: helper-aware, tau_bench: helper-aware}
  enforce: false
