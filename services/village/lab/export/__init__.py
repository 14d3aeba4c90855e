"""The record as a dataset."""
