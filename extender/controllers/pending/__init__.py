"""Looks after the pods that are pending because of us. It keeps three invariants.

1. At most one set of victims is on its way out for a pod. `victims.py` says whether one is, and both
   `preempt` and the evictor ask it first.
2. A nomination stands only while its node could take the pod. Each look at a pod ends in `nominator.py`,
   which writes what `victims.py` or the pod's attempt calls for, and clears anything else.
3. A free place goes to the most important pod that waits for it. `places.py` keeps it for that pod before
   any verb or search judges a less important one.
"""
