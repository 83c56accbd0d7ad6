# C5, with every request for approval granted.
C5-approved:
  policy: expected-tool
  approver: always
  on_block: continue
