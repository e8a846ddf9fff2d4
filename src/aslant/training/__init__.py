"""Sampling, augmentation, assignment, losses, the loop and the recipes.

Only `loading` and `choices` know of image files and label formats. The rest takes decoded tiles,
and imports neither rasterio nor OpenVINO.
"""
