self-hosted-runner:
  labels: [debian-12]
