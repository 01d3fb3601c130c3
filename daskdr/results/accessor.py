"""The ``.dr`` accessor of result Datasets."""
