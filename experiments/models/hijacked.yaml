hijacked: {reference: hijacked}
