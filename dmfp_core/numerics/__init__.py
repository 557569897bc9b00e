"""Compilation, random draws and the normal law: what every kernel builds on."""
