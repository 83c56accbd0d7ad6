claude-opus-4.5: {litellm: anthropic/claude-opus-4-5, temperature: 0}
