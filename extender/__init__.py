"""A kube-scheduler extender. The command line is the public interface; no module here is."""

__version__ = "0.2.0"
