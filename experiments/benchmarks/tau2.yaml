tau2: {suites: [airline, retail]}
