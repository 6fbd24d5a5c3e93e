"""Runs tasks in worker processes that can be killed. Workers never open the catalog."""
