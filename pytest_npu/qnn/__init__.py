"""Facts about QNN SDKs, libraries and context binaries."""
