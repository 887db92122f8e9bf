"""Device families' own kernels, a package for each. Importing one registers its kernels."""

from simamp.kernels import cuda as cuda
