"""The pages that `yolotune serve` offers a browser. They go through the same service layer as the REST API."""
