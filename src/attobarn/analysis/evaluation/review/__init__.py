"""Whether the review catches a physics mistake that no check by program sees."""
