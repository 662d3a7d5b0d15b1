"""The main job for rows that lie on a disk or a cluster."""
