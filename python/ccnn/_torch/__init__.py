"""The operators torch.ops.ccnn.*. Each is registered when its module is imported."""
