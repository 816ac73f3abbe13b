"""The tuned constants of the reward models. One set is used for every problem."""

# The weight of the prior in every variance estimate, as a number of samples.
PRIOR_SAMPLE_COUNT = 4.0
# The prior size of linear effects, in standard errors.
PRIOR_EFFECT_SIZE = 10.0
# The prior median of the Gaussian process's length scale, for inputs of norm 1.
LENGTH_SCALE = 1.2
# The weight of the isotropic metric that is added to the learned one.
ISOTROPY = 0.2
# An under-sampled arm's prior variance grows as this power of (mean count / its count).
UNDERSAMPLED_ARM_EXPONENT = 0.75
# The blend's prior odds of the Gaussian process over the linear model, and of the linear model
# over the trees and the interpolator.
MODEL_PRIOR_ODDS = 10.0
