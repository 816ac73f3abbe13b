"""The agent base class, the arm registry, the sample buffer and action selection."""
