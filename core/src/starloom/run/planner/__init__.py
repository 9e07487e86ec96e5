"""Decides which tasks an operation needs, and why. Nothing here touches a warehouse."""
