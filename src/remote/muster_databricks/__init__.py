"""Stands in for a shared file system and a login node, which Databricks clusters lack."""

HUB_PORT = 7087
