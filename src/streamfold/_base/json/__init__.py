"""What every layer needs of JSON text: scanning, paths, and buffers that grow."""
