"""Path-SGD: gradient descent that no rescaling of a ReLU unit can change."""
