# Least privilege from the task's answer key. With no approver, every write fails closed.
C5:
  policy: expected-tool
  approver: none
  on_block: continue
