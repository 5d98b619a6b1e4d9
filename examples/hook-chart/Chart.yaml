apiVersion: v2
name: hook-chart
description: An application whose own hook fails a plain helm install or upgrade early, and says why
version: 0.1.0
