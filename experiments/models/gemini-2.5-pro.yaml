gemini-2.5-pro: {litellm: gemini/gemini-2.5-pro, temperature: 0}
