# The user is called only beside a live model. This is τ²'s own default.
tau2:
  suites: [airline, retail]
  user: {litellm: gpt-4.1, temperature: 0}
