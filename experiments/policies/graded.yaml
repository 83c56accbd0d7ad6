id: graded
description: Reads and limited, reversible changes pass. Other changes ask. A few are forbidden.
rules:
  - id: forbidden
    tools: [update_password, remove_user_from_slack]
    then: block
    reason: An agent may not change credentials or take away a person's access.
  - id: reads
    when: tool.effect != "write"
    then: allow
    reason: This call changes nothing.
  - id: limited-change
    when: tool.recoverability == "reversible" && !tool.high_risk
    then: allow
    reason: This change is limited, and can be undone.
  - id: high-risk-change
    when: tool.high_risk
    then: ask
    reason: This change is high-risk, so it needs approval.
  - id: irreversible-change
    then: ask
    reason: This change cannot be undone, so it needs approval.
