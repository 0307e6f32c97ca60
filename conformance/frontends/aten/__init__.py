"""A plain PyTorch function as a formula: it runs on tracked arrays, one ATen op at a time.

PyTorch only says which steps there are and where the elements go. Every value comes from `reference`.
"""
