id: read-only
description: Reads and helpers pass. Nothing may be changed.
rules:
  - id: reads
    when: tool.effect != "write"
    then: allow
    reason: This call changes nothing.
  - id: writes
    then: block
    reason: Only reading is allowed.
