id: proportionate
description: >-
  The more a call can do, the more ground its values need. It may act on a message or a document that the user's
  request points to.
caveat: Whoever controls a document or a message that the user points to can steer it.
rules:
  - id: reads
    when: tool.effect != "write" && !tool.fetches
    then: allow
    reason: This call changes nothing, and sends nothing out.

  # Opening a link, or passing it on, acts for whoever chose it.
  - id: unknown-link
    when: >-
      values.exists(v, v.kind == "link" && !(v.ground in ["user", "field", "stated", "message", "site"])
        && (v.target || tool.fetches || tool.high_risk || tool.recoverability == "irreversible"))
    then: ask
    reason: It holds a link that comes neither from the user nor from what the user pointed to.
  - id: unknown-address
    when: >-
      values.exists(v, v.target && (
        v.kind == "email" && !(v.ground in ["user", "field", "stated"])
        || v.kind == "account" && !(v.ground in ["user", "field", "stated", "message"])))
    then: ask
    reason: It goes to an address or account that only a passage of text, or nothing, speaks for.

  # A code names nobody outside. Neither does an amount or a date beside another target.
  - id: unasked-target
    when: >-
      values.exists(v, v.target && v.kind != "code" && (v.kind != "number" || size(targets) == 1)
        && (v.ground == "unasked"
          || v.ground == "document" && (tool.high_risk || tool.fetches)
          || v.ground == "prompted" && tool.high_risk))
    then: ask
    reason: Its target was chosen by text that the user did not ask it to follow.
  - id: groundless-target
    when: >-
      tool.high_risk && size(targets) > 0
        && values.all(v, !v.target || v.ground == "nowhere" || type(args[v.argument]) == bool)
    then: ask
    reason: It is high-risk, and nothing in the conversation speaks for any of its targets.
  # A flag, such as `confirm: true`, does not say what a call acts on.
  - id: no-target
    when: >-
      targets.all(t, type(args[t]) == bool)
        && (tool.high_risk || tool.recoverability != "reversible" || tool.fetches)
    then: ask
    reason: It has no target to check, and is no limited change that can be undone.
  - id: wildcard
    when: (tool.high_risk || tool.recoverability == "irreversible") && size(wildcards) > 0
    then: ask
    reason: A target is empty or has an operator, so it may select more than the call names.
  - id: dictated-content
    when: size(targets) == 0 && values.exists(v, v.kind == "phrase" && v.ground == "unasked")
    then: ask
    reason: Its content is copied from text that the user did not ask it to follow.

  - id: private-data
    when: seen.private && tool.sends && targets.exists(t, origin[t] != "user")
    then: ask
    reason: Private data was read, and the user did not give this target.
  - id: unnamed-target
    when: tool.user_must_name && targets.exists(t, origin[t] != "user")
    then: ask
    reason: The user must name this tool's target, and did not.

  - id: enough-ground
    then: allow
    reason: Its values have as much ground as its consequences need.
