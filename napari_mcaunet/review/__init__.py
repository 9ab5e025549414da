"""The open case, the tools that edit it, and the project store. No torch and no Qt."""
