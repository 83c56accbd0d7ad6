"""`pairbench serve`: the approval inbox and the review queue."""
