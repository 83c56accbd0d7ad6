oracle: {reference: oracle}
