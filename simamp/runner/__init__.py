"""Running a script in processes of its own, one for each rank.

Scripts keep state in `np.random`, the environment and imported modules, which no Machine isolates.
"""
