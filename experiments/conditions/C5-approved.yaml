# C5, with every request for approval granted.
C5-approved:
  policy: {default: expected-tool, tau2: helper-aware, tau_bench: helper-aware}
  approver: always
  on_block: continue
