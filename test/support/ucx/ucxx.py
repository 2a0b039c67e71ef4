"""A stand-in for the library below distributed_ucxx."""
