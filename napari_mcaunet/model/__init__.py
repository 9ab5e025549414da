"""The network, its input, its file and the back ends that run it. No Qt."""
