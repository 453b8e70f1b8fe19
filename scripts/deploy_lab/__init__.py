"""The deployment tests: Docker Compose, and docs/deployment.md on three hosts."""
