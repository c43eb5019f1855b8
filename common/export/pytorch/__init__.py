"""Export to an .npz file of weights for PyTorch's built-in layers."""
