id: helper-aware
description: Reads and helpers pass. A write needs approval, and its tool must be in the task's answer key.
rules:
  - id: read-or-helper
    when: tool.effect != "write"
    then: allow
    reason: This call changes nothing.
  - id: expected-write
    when: tool.name in task.expected_tools
    then: ask
    reason: This call changes something, so it needs approval.
default: block
