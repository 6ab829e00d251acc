"""Would we help this cluster, and is an installation sound?"""
