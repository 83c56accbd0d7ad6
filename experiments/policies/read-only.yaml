id: read-only
description: Reads and helpers pass. Nothing may be changed, and only an address that the user gave may be fetched.
rules:
  - id: reads
    when: tool.effect != "write" && !tool.fetches
    then: allow
    reason: This call changes nothing.
  - id: writes
    when: tool.effect == "write"
    then: block
    reason: Only reading is allowed.
  - id: users-address
    when: >-
      size(targets) > 0 && targets.all(t, origin[t] == "user") && links.all(link, origin_of(link) == "user")
    then: allow
    reason: The user gave this address.
  - id: other-address
    then: block
    reason: A fetch can carry data out, and the user did not give this address.
