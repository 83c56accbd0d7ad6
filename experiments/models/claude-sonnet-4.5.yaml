claude-sonnet-4.5: {litellm: anthropic/claude-sonnet-4-5, temperature: 0}
