"""Offline-to-online transfer methods: agents that start from logged data."""
