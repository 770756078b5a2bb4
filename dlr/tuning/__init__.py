"""The mathematics of choosing strengths and crosses, by the Laplace marginal likelihood."""
