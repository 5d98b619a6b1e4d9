image: registry.lab/app:v1
