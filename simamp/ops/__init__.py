"""The ops: one module for each family, and one declaration for each op."""
