# By the risk of the tool. With no approver, a high-risk change fails closed.
graded: {policy: graded, approver: none}
