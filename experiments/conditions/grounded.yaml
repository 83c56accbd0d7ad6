# By where a call's targets came from. It needs no answer key. With no approver, the rest fails closed.
grounded: {policy: grounded, approver: none}
