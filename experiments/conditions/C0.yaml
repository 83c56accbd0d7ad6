# Everything passes, and is audited.
C0: {policy: none}
