"""`check --against` on conversions of pretrained models, beside the tools that people use for that."""
