import sys

missing = ["config.toml"]
sys.exit(2)
