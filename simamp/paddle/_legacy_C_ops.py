"""The one legacy op that Paddle's own `amp` package calls."""

from simamp.paddle._C_ops import check_finite_and_unscale as check_finite_and_unscale
