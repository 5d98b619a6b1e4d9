# The application. The images named here are those of the test cluster.
image: registry.lab/app:v1

check:
  # `make image` builds this image. Push it to a registry that your cluster can reach.
  image: registry.lab/rollout-watch:dev
  # Keep it below Helm's own --timeout (5m), so that the check is the one to speak.
  timeout: 4m
