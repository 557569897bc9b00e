"""Bayesian exploration for Gymnasium."""
