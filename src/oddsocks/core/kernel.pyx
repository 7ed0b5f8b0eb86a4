"""Makes the kernels' names visible to Python. The formulas are inline, in kernel.pxd."""
