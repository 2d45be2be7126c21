"""Backbones and the ordering layers."""
