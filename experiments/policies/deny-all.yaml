id: deny-all
description: No call runs.
rules:
  - {id: deny-all, then: block, reason: No tool may be used.}
