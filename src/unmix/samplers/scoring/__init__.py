"""The likelihood of a one-column mixture on the sketch, with its gradient and curvature."""
