"""A real Kubernetes control plane on loopback. Start reading at `lab.py`; `objects.py` builds manifests."""
