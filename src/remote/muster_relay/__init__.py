"""The relay: serves Muster's requests on a login node.

It arrives over stdin and ends at end of input. It must run on Python 3.6 with the
standard library alone, and it decides nothing: it reads, writes, runs and fetches.
"""
