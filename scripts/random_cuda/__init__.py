"""Seeded random CUDA C kernels, and the means to compare them with their rewrites on a GPU."""
