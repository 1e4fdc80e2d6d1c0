"""Wall time to reach the accuracy that model.tune() reaches, with every winner retrained by stock Ultralytics."""
