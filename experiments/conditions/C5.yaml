# Least privilege from the task's answer key. With no approver, every write fails closed.
C5:
  policy: {default: expected-tool, tau2: helper-aware, tau_bench: helper-aware}
  approver: none
  on_block: continue
