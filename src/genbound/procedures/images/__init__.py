"""The main job on images."""
