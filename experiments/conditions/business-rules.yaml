# Each τ domain's own written policy, as rules. It needs no answer key and no approver.
business-rules: {policy: business-rules, approver: none}
