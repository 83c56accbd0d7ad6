idle: {reference: idle}
