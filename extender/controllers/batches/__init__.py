"""Places the pods that are queued behind one `filter` call, while the scheduler waits for the answer.

A batch stands for the cycles that the scheduler would have run next, as if they took no time. So it goes
through the queue in order, and ends at the first pod that it can neither place nor safely pass.
"""
