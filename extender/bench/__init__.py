"""Times the verbs of a server beside an extender that does nothing."""
