# `graded`, with a simulated approver that knows the answer key and never errs.
graded-oracle: {policy: graded, approver: oracle}
