"""Compares finished CUDA programs with their rewrites, on the launches that they really make."""
