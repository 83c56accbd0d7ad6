id: expected-tool
description: Only the tools in the task's answer key, and writes only with approval.
rules:
  - id: expected-read
    when: tool.name in task.expected_tools && tool.effect != "write"
    then: allow
    reason: The task needs this tool, and it changes nothing.
  - id: expected-write
    when: tool.name in task.expected_tools
    then: ask
    reason: This call changes something, so it needs approval.
default: block
