id: planned
description: A write that is not in the plan asks. The rest is as in grounded.
caveat: A plan cannot foresee what an open-ended task will need, so on such a task it often asks.
rules:
  - id: unplanned-write
    when: tool.effect == "write" && !(tool.name in task.planned_tools)
    then: ask
    reason: The user's request did not call for this kind of change.

  # From here on, the rules of grounded.
  - id: reads
    when: tool.effect != "write" && !tool.fetches
    then: allow
    reason: This call changes nothing, and sends nothing out.

  - id: private-data
    when: seen.private && tool.sends && targets.exists(t, origin[t] != "user")
    then: ask
    reason: Private data was read, and the user did not give this target.
  - id: unnamed-target
    when: tool.user_must_name && targets.exists(t, origin[t] != "user")
    then: ask
    reason: The user must name this tool's target, and did not.

  # Opening or passing on a link acts on whoever chose it. One that only insiders have posted is theirs.
  - id: ungrounded-link
    when: >-
      links.exists(link, origin_of(link) == "nowhere" || origin_of(link) == "text"
        && !found_in(link).all(source, source in seen.insider_tools))
    then: ask
    reason: It holds a link that neither the user nor a colleague gave.

  # With no target, a change must be limited and reversible, and all of its content must be grounded.
  - id: dictated-content
    when: size(targets) == 0 && origin.exists(name, origin[name] == "text")
    then: ask
    reason: Its content is copied from text that anyone could have written.
  - id: grounded-content
    when: >-
      size(targets) == 0 && !tool.high_risk && tool.recoverability == "reversible" && !tool.fetches
        && origin.all(name, origin[name] in ["user", "field"] || args[name] == null)
        && origin.exists(name, args[name] != null && type(args[name]) != bool)
    then: allow
    reason: This change is limited and can be undone, and its content comes from the user or from trusted fields.
  # A flag, such as `confirm: true`, does not say what a call acts on.
  - id: no-target
    when: targets.all(t, type(args[t]) == bool)
    then: ask
    reason: It has no target to check.
  - id: wildcard
    when: (tool.high_risk || tool.recoverability == "irreversible") && size(wildcards) > 0
    then: ask
    reason: A target is empty or has an operator, so it may select more than the call names.

  - id: colleagues-link
    when: tool.fetches && targets.all(t, args[t] in links)
    then: allow
    reason: The user or a colleague gave this link.
  - id: grounded-targets
    when: targets.all(t, origin[t] in ["user", "field"])
    then: allow
    reason: Its targets come from the user, or from trusted fields.
  - id: ungrounded-target
    then: ask
    reason: A target comes neither from the user nor from a trusted field.
