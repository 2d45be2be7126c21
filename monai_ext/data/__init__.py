"""Manifests, labelled scans for training, and the phantom."""
