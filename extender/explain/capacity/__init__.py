"""The answers of `capacity`: use, headroom, and the nodes that could go."""
