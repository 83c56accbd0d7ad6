# Nothing may be changed.
read-only: {policy: read-only}
